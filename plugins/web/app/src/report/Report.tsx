// The runs of every folder in groups: how often they pass, at what cost, and why the others fail.
import "./report.css";
import { max } from "d3-array";
import { ChartNoAxesColumn } from "lucide-react";
import { Link, useSearchParams } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { useCall } from "../api/calls";
import { useServer } from "../api/socket";
import type { Group } from "../api/types";
import { t } from "../i18n";
import { dollars, duration, percent, short, whole } from "../i18n/figures";
import { Page } from "../shell/Page";
import { reportPath, trajectoryPath } from "../shell/routes";
import { Awaiting, Empty } from "../ui/notices";
import { causeName } from "./causes";
import { Frontier } from "./Frontier";

const nameOf = ({ group }: Group, by?: string) => (by ? (group ?? t("No such tag")) : t("All runs"));
const share = (part: number) => `${100 * part}%`;

function Rate({ passRate, interval, passed, failed }: Group) {
  if (passRate === null || !interval) return <span className="faint">{t("No scores")}</span>;
  const [low, high] = interval;
  return (
    <div className="rate">
      <span className="figure">
        <b>{percent(passRate)}</b>{" "}
        <span className="faint">
          {passed}/{passed + failed} · {percent(low)}–{percent(high)}
        </span>
      </span>
      <svg height={12} aria-hidden>
        <line className="track" x2="100%" y1={6} y2={6} />
        <line className="interval" x1={share(low)} x2={share(high)} y1={6} y2={6} />
        <circle cx={share(passRate)} cy={6} r={4.5} />
      </svg>
    </div>
  );
}

function Table({ groups, by }: { groups: Group[]; by?: string }) {
  const measures: [string, (group: Group) => number | null, (amount: number) => string][] = [
    [t("Cost per pass"), (it) => it.costPerPass, dollars],
    [t("Tokens per run"), (it) => it.tokens / it.runs, short],
    [t("Steps per run"), (it) => it.steps / it.runs, (steps) => steps.toFixed(1)],
    [t("Time per run"), (it) => it.timeMs / it.runs, duration],
  ];
  const columns = measures.map(([label, amount, show]) => ({
    label,
    amount,
    show,
    most: max(groups, amount) || 1,
  }));
  return (
    <div className="card groups">
      <table>
        <thead>
          <tr>
            <th>{by ?? t("Group")}</th>
            <th>{t("Runs")}</th>
            <th>{t("Pass rate, with its 95% interval")}</th>
            {columns.map(({ label }) => (
              <th key={label}>{label}</th>
            ))}
            <th>{t("Cost")}</th>
          </tr>
        </thead>
        <tbody>
          {groups.map((group, place) => (
            <tr key={place}>
              <th>{nameOf(group, by)}</th>
              <td className="figure">{whole(group.runs)}</td>
              <td>
                <Rate {...group} />
              </td>
              {columns.map(({ label, amount, show, most }) => {
                const value = amount(group);
                return (
                  <td key={label} className="figure">
                    {value === null ? "—" : show(value)}
                    <div className="bar" style={{ width: share((value ?? 0) / most) }} />
                  </td>
                );
              })}
              <td className="figure">{group.cost === null ? t("cost unknown") : dollars(group.cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Failures({ group, name }: { group: Group; name: string }) {
  return (
    <section className="card failures" aria-label={name}>
      <h3>{name}</h3>
      {Object.entries(group.failures).map(([cause, count = 0]) => {
        const runs = group.failedRuns.filter((run) => run.cause === cause);
        return (
          <div key={cause} className="cause">
            <div>
              <span className="figure">
                {causeName(cause)} × {whole(count)}
              </span>
              <div className="bar" style={{ width: share(count / group.runs) }} />
            </div>
            <ul>
              {runs.map(({ id, title }) => (
                <li key={id} className="clip">
                  <Link className="link" to={trajectoryPath(id)}>
                    <span className="mono">{id}</span> {title || t("Untitled")}
                  </Link>
                </li>
              ))}
              {count > runs.length && (
                <li className="faint">{t("{{n}} more", { n: count - runs.length })}</li>
              )}
            </ul>
          </div>
        );
      })}
    </section>
  );
}

export function Report() {
  const by = useSearchParams()[0].get("by") || undefined;
  const revision = useServer(({ sessions = [] }) => sessions.reduce((sum, it) => sum + it.events, 0));
  const { data, error } = useCall("report/get", { by: by ? [by] : [] }, { revision });
  const groups = data?.groups ?? [];
  return (
    <Page title={t("Report")} wide>
      {!data ? (
        <Awaiting error={error} />
      ) : groups.length === 0 ? (
        <Empty
          icon={ChartNoAxesColumn}
          title={t("There are no runs yet. Give one --tag and --check to compare it here.")}
        />
      ) : (
        <>
          <label className="row grouping">
            {t("Group by")}
            <select
              className="input"
              value={by ?? ""}
              onChange={(event) => navigate(reportPath(event.target.value))}
            >
              <option value="">{t("All runs")}</option>
              {data.keys.map((key) => (
                <option key={key}>{key}</option>
              ))}
            </select>
          </label>
          <Table groups={groups} by={by} />
          <Frontier groups={groups} name={(group) => nameOf(group, by)} />
          {groups.some((group) => group.failed > 0) && <h2>{t("Failures by cause")}</h2>}
          {groups.map(
            (group, place) =>
              group.failed > 0 && <Failures key={place} group={group} name={nameOf(group, by)} />,
          )}
        </>
      )}
    </Page>
  );
}
