// All that is known of one event, and what can be done from it.
import { Tabs } from "@base-ui/react/tabs";
import { GitBranch, History, Link2, X } from "lucide-react";
import { Fragment, useState } from "react";
import { Link } from "wouter";
import { useCall } from "../api/calls";
import { useListing } from "../api/socket";
import type { Inspection } from "../api/types";
import { Images } from "../chat/Images";
import { t, term } from "../i18n";
import { dollars, duration, moment, promptTokens, whole } from "../i18n/figures";
import { openDialog } from "../shell/overlay";
import { memberOf, rootOf, trajectoryPath } from "../shell/routes";
import { Arguments } from "../text/Arguments";
import { Code, Json } from "../text/Code";
import { Diff } from "../text/Diff";
import { Button, CopyButton, IconButton } from "../ui/Button";
import { Awaiting, Notice } from "../ui/notices";
import { Pane } from "../ui/Pane";
import { ForkDialog } from "./ForkDialog";
import { Request, type RequestPart } from "./Request";
import { RewindDialog } from "./RewindDialog";

function Facts({ row, timing, usage }: Inspection) {
  const took = timing?.end != null ? timing.end - timing.start : row.durationMs;
  const facts = [
    [t("Time"), moment(row.time)],
    [t("Turn"), row.turn],
    [t("Step"), row.step],
    [t("Duration"), took != null ? duration(took) : null],
    [t("First token"), timing?.firstChunk != null ? duration(timing.firstChunk - timing.start) : null],
    [t("Input tokens"), usage && whole(promptTokens(usage))],
    [t("From the cache"), usage?.cacheReadTokens ? whole(usage.cacheReadTokens) : null],
    [t("Output tokens"), usage && whole(usage.outputTokens)],
    [t("Cost"), usage && (usage.cost == null ? t("cost unknown") : dollars(usage.cost))],
  ];
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value != null)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

function Overview({ session, inspection }: { session: string; inspection: Inspection }) {
  const { row, call, sections, diffs, hasMoreDiffs, images } = inspection;
  const card = call?.card;
  const workspace = useListing(rootOf(session))?.cwd;
  const file = card?.path?.startsWith(`${workspace}/`) ? card.path.replace(`${workspace}/`, "") : card?.path;
  // The card has shown that change already.
  const others = diffs.filter(({ path }) => !card?.diff || path !== file);
  return (
    <>
      {card?.diff && <Diff patch={card.diff} path={file} titled />}
      {card && (
        <>
          <h3 className="caption">{t("Arguments")}</h3>
          <Arguments given={card.arguments} />
          <h3 className="caption">
            {t("Result")} · {card.exitCode ? t("exit {{code}}", { code: card.exitCode }) : term(card.status)}
          </h3>
          {card.output && <Code text={card.output} />}
        </>
      )}
      {(card && row.source === "tool" ? [] : sections).map(({ label, detail, tone, body }, place) => (
        <Fragment key={place}>
          <h3 className="caption">{term(label)}</h3>
          {detail && <p className="plain">{detail}</p>}
          {body &&
            (tone === "diff" ? (
              <Diff patch={body} />
            ) : (
              <Code text={body} language={tone === "call" ? "json" : undefined} />
            ))}
        </Fragment>
      ))}
      {hasMoreDiffs && (
        <Notice>{t("More files changed than the {{n}} shown here.", { n: diffs.length })}</Notice>
      )}
      {others.map(({ path, patch }) => (
        <Diff key={path} patch={patch} path={path} titled />
      ))}
      {!card && sections.length === 0 && <Json value={inspection.data} />}
      <Images images={images} />
      {row.member != null && (
        <Link className="link" to={trajectoryPath(memberOf(session, row.member))}>
          {t("Open the subagent's session")}
        </Link>
      )}
      <h3 className="caption">{t("Details")}</h3>
      <Facts {...inspection} />
    </>
  );
}

export function Inspector({
  session,
  seq,
  revision,
  onClose,
}: {
  session: string;
  seq: number;
  revision: number;
  onClose: () => void;
}) {
  // A call or a request that is under way gets its result later.
  const { data, error } = useCall("trajectory/event", { session, seq }, { revision });
  const [chosen, choose] = useState<"overview" | "raw" | RequestPart>("overview");
  const ofRequest = [
    ["system", t("Prompt")],
    ["tools", t("Tools")],
    ["context", t("Context")],
    ["body", t("Request")],
  ] as const;
  const tabs = [
    ["overview", t("Overview")] as const,
    ...(data?.row.step != null ? ofRequest : []),
    ["raw", t("Raw")] as const,
  ];
  const tab = tabs.some(([name]) => name === chosen) ? chosen : "overview";
  return (
    <Pane label={t("Inspector")} onClose={onClose}>
      <header className="row">
        <span className="faint mono">#{seq}</span>
        <h2 className="clip grow mono" data-source={data?.row.source}>
          {data?.row.kind}
        </h2>
        <Button
          kind="quiet"
          icon={GitBranch}
          onClick={() => openDialog(<ForkDialog session={session} seq={seq} />)}
        >
          {t("Fork")}
        </Button>
        <Button
          kind="quiet"
          icon={History}
          onClick={() => openDialog(<RewindDialog session={session} seq={seq} />)}
        >
          {t("Rewind")}
        </Button>
        <CopyButton
          icon={Link2}
          label={t("Copy a link to this event")}
          text={location.origin + trajectoryPath(session, seq)}
        />
        <IconButton icon={X} label={t("Close")} onClick={onClose} />
      </header>
      {data ? (
        <Tabs.Root value={tab} onValueChange={(name) => choose(name)}>
          <Tabs.List className="tabs" activateOnFocus>
            {tabs.map(([name, label]) => (
              <Tabs.Tab key={name} value={name}>
                {label}
              </Tabs.Tab>
            ))}
          </Tabs.List>
          <Tabs.Panel key={`${data.row.seq} ${tab}`} value={tab} className="pane-body">
            {tab === "overview" ? (
              <Overview session={session} inspection={data} />
            ) : tab === "raw" ? (
              <Json value={data.data} />
            ) : (
              <Request session={session} seq={data.row.seq} part={tab} />
            )}
          </Tabs.Panel>
        </Tabs.Root>
      ) : (
        <Awaiting error={error} />
      )}
    </Pane>
  );
}
