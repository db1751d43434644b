// The other sessions of the tree that have events which pass the filter.
import { Link } from "wouter";
import { useCall } from "../api/calls";
import { t } from "../i18n";
import { rootOf, trajectoryPath } from "../shell/routes";
import { Badge } from "../ui/notices";
import type { Filter } from "./journal";

export function Relatives({ session, filter }: { session: string; filter: Filter }) {
  const found = useCall("trajectory/relatives", { session, ...filter }).data ?? [];
  if (found.length === 0) return null;
  const root = rootOf(session);
  return (
    <nav className="row relatives" aria-label={t("Also in")}>
      <span className="faint">{t("Also in")}</span>
      {found.map(({ session, count }) => (
        <Link key={session} className="button quiet" to={trajectoryPath(session)}>
          {session === root ? t("Main") : t("Subagent {{n}}", { n: session.slice(root.length + 1) })}
          <Badge>{count}</Badge>
        </Link>
      ))}
    </nav>
  );
}
