// The request of an event's step, exactly as the model got it.
import { useMemo, useState } from "react";
import { Link } from "wouter";
import { useCall } from "../api/calls";
import type { RequestView } from "../api/types";
import { t, term } from "../i18n";
import { whole } from "../i18n/figures";
import { trajectoryPath } from "../shell/routes";
import { Code, Json } from "../text/Code";
import { Segments } from "../ui/fields";
import { Fold } from "../ui/Fold";
import { Awaiting, Badge, Notice } from "../ui/notices";

export type RequestPart = "system" | "tools" | "context" | "body";

const fileTones = { loaded: "good", cut: "warn", skipped: "warn", removed: "neutral" } as const;

function Tools({ tools }: RequestView) {
  return (
    <div>
      {tools.map(({ name, description, parameters }) => (
        <Fold
          key={name}
          className="line tool"
          summary={
            <>
              <span className="label mono">{name}</span>
              <span className="clip grow faint">{description}</span>
            </>
          }
        >
          <p className="plain">{description}</p>
          <Json value={parameters} />
        </Fold>
      ))}
    </div>
  );
}

function Context({ session, request: { context, files } }: { session: string; request: RequestView }) {
  return (
    <>
      <h3 className="caption">{t("Instructions and skills")}</h3>
      {files.length === 0 && <p className="faint">{t("None")}</p>}
      {files.map(({ kind, path, status, reason }, place) => (
        <div key={place}>
          <div className="row">
            <span className="mono grow plain">{path}</span>
            <Badge>{term(kind)}</Badge>
            <Badge tone={fileTones[status]}>{term(status)}</Badge>
          </div>
          {reason && <p className="faint plain">{reason}</p>}
        </div>
      ))}
      <h3 className="caption">{t("Injected context")}</h3>
      {context.length === 0 && <p className="faint">{t("None")}</p>}
      <div>
        {context.map(({ seq, source, text }) => (
          <Fold
            key={seq}
            className="line tool"
            summary={
              <>
                <span className="label">{source}</span>
                <span className="clip grow faint">{text.slice(0, 200)}</span>
              </>
            }
          >
            <Code text={text} />
            <Link className="link" to={trajectoryPath(session, seq)}>
              #{seq}
            </Link>
          </Fold>
        ))}
      </div>
    </>
  );
}

function Body({ model, messages, tokens, isEstimate, config, body, bodyError }: RequestView) {
  const [form, setForm] = useState<"indented" | "exact">("indented");
  const text = useMemo(
    () => body && (form === "exact" ? body : JSON.stringify(JSON.parse(body), null, 2)),
    [body, form],
  );
  return (
    <>
      <dl className="facts">
        <dt>{t("Model")}</dt>
        <dd className="mono">{model}</dd>
        <dt>{t("Messages")}</dt>
        <dd>{whole(messages)}</dd>
        <dt>{t("Tokens")}</dt>
        <dd>{isEstimate ? t("about {{n}} (an estimate)", { n: whole(tokens) }) : whole(tokens)}</dd>
      </dl>
      {text ? (
        <>
          <div>
            <Segments
              label={t("Request")}
              value={form}
              choices={[
                ["indented", t("Indented")],
                ["exact", t("As sent")],
              ]}
              onPick={setForm}
            />
          </div>
          <Code text={text} language="json" />
        </>
      ) : (
        <>
          <Notice>{bodyError}</Notice>
          <Json value={config} />
        </>
      )}
    </>
  );
}

export function Request({ session, seq, part }: { session: string; seq: number; part: RequestPart }) {
  const { data, error } = useCall("trajectory/request", { session, seq });
  if (!data) return <Awaiting error={error} />;
  switch (part) {
    case "system":
      return <Code text={data.system} />;
    case "tools":
      return <Tools {...data} />;
    case "context":
      return <Context session={session} request={data} />;
    case "body":
      return <Body {...data} />;
  }
}
