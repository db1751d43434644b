// Two runs side by side: what each cost, where they part, and what each did from there.
import "./session.css";
import { sort, sum } from "d3-array";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useCall } from "../api/calls";
import { useListing } from "../api/socket";
import type { ComparedRun, Comparison } from "../api/types";
import { t, term } from "../i18n";
import { allTokens, cost, dollars, duration, isNothing, short, tokensAndCost, whole } from "../i18n/figures";
import { Page } from "../shell/Page";
import { chatPath, trajectoryPath } from "../shell/routes";
import { Code } from "../text/Code";
import { Awaiting, Badge, Notice } from "../ui/notices";

const MOST_CALLS = 300;

function Heading({ session }: { session: string }) {
  return (
    <th>
      <Link to={chatPath(session)}>{useListing(session)?.title || t("Untitled")}</Link>
      <div className="mono faint">{session}</div>
    </th>
  );
}

function Table({ a, b, differing }: Comparison) {
  const line = (label: string, cell: (run: ComparedRun) => ReactNode) => (
    <tr key={label}>
      <th>{label}</th>
      <td>{cell(a)}</td>
      <td>{cell(b)}</td>
    </tr>
  );
  const measure = (label: string, amount: (run: ComparedRun) => number, show: (amount: number) => string) =>
    line(label, (run) => (
      <div className="row measure">
        <span className="figure">{show(amount(run))}</span>
        <meter aria-label={label} value={amount(run)} max={Math.max(amount(a), amount(b)) || 1} />
      </div>
    ));
  const tools = sort(Object.keys({ ...a.calls, ...b.calls }));
  return (
    <table className="comparison">
      <thead>
        <tr>
          <th>{t("Session")}</th>
          <Heading session={a.session} />
          <Heading session={b.session} />
        </tr>
      </thead>
      <tbody>
        {line(t("Model"), (run) => (
          <span className="mono">{run.model}</span>
        ))}
        {measure(t("Time"), (run) => run.timeMs, duration)}
        {measure(t("Tokens"), ({ usage }) => allTokens(usage), short)}
        {a.unpriced + b.unpriced > 0
          ? line(t("Cost"), cost)
          : measure(t("Cost"), (run) => run.usage.cost ?? 0, dollars)}
        {!(isNothing(a.inherited) && isNothing(b.inherited)) &&
          line(t("Of that, before the fork"), ({ inherited, inheritedTimeMs }) =>
            isNothing(inherited) ? "—" : `${duration(inheritedTimeMs)} · ${tokensAndCost(inherited)}`,
          )}
        {measure(t("Calls"), (run) => sum(Object.values(run.calls)), whole)}
        {line(t("Tools"), (run) => (
          <div className="row wrap">
            {tools.map((tool) => (
              <Badge key={tool} tone={a.calls[tool] === b.calls[tool] ? "neutral" : "accent"}>
                {tool} × {run.calls[tool] ?? 0}
              </Badge>
            ))}
          </div>
        ))}
        {line(t("Parts at"), ({ session, partsAt }) =>
          partsAt ? (
            <div className="stack">
              <Link className="link" to={trajectoryPath(session, partsAt.seq)}>
                #{partsAt.seq} · {partsAt.what}
              </Link>
              {partsAt.text && <Code text={partsAt.text} />}
            </div>
          ) : (
            "—"
          ),
        )}
        {line(t("Calls since"), ({ callsSince }) => (
          <ol className="mono">
            {callsSince.slice(0, MOST_CALLS).map((call, place) => (
              <li key={place} className="clip" title={call}>
                {call}
              </li>
            ))}
            {callsSince.length > MOST_CALLS && (
              <li className="faint">{t("{{n}} more", { n: callsSince.length - MOST_CALLS })}</li>
            )}
            {callsSince.length === 0 && <li>—</li>}
          </ol>
        ))}
        {line(t("Files"), ({ files }) => (
          <ul>
            {Object.entries(files).map(([path, change]) => (
              <li key={path} className="row wrap">
                <span className="mono clip">{path}</span>
                <Badge>{term(change)}</Badge>
                {differing.includes(path) && <Badge tone="warn">{t("differs")}</Badge>}
              </li>
            ))}
            {Object.keys(files).length === 0 && <li>—</li>}
          </ul>
        ))}
      </tbody>
    </table>
  );
}

export function Compare({ a, b }: { a: string; b: string }) {
  const { data, error } = useCall("session/compare", { a, b });
  return (
    <Page title={t("Compare")} wide>
      {data?.same && <Notice tone="good">{t("These runs say and do the same.")}</Notice>}
      {data ? <Table {...data} /> : <Awaiting error={error} />}
    </Page>
  );
}
