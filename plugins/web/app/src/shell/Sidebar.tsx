// The sidebar: ways to start and find a session, the sessions, and the other screens.
import {
  Blocks,
  ChartNoAxesColumn,
  Cpu,
  type LucideIcon,
  PanelLeft,
  Search,
  Settings2,
  SquarePen,
} from "lucide-react";
import { Link, useLocation } from "wouter";
import { t } from "../i18n";
import { Palette } from "../sessions/Palette";
import { SessionList } from "../sessions/SessionList";
import { IconButton } from "../ui/Button";
import icon from "./icon.svg";
import { openDialog, showDrawer } from "./overlay";
import { prefer } from "./preferences";
import { MODIFIER } from "./Shortcuts";

function Place({ to, icon: Icon, label }: { to: string; icon: LucideIcon; label: string }) {
  const [location] = useLocation();
  const here = location === to || location.startsWith(`${to}/`);
  return (
    <Link
      className="place"
      to={to}
      aria-current={here ? "page" : undefined}
      onClick={() => showDrawer(false)}
    >
      <Icon /> {label}
    </Link>
  );
}

export function Sidebar({ className = "" }: { className?: string }) {
  return (
    <nav className={`sidebar ${className}`} aria-label={t("Sessions")}>
      <header className="row">
        <img src={icon} alt="" width={20} height={20} />
        <b className="grow">dsh</b>
        <IconButton
          className="wide-only"
          icon={PanelLeft}
          label={t("Hide the sidebar")}
          onClick={() => prefer({ sidebar: false })}
        />
      </header>
      <div>
        <Place to="/" icon={SquarePen} label={t("New session")} />
        <button type="button" className="place" onClick={() => openDialog(<Palette />)}>
          <Search /> <span className="grow">{t("Search")}</span>
          <kbd className="wide-only">{MODIFIER} K</kbd>
        </button>
      </div>
      <SessionList />
      <footer>
        <Place to="/report" icon={ChartNoAxesColumn} label={t("Report")} />
        <Place to="/models" icon={Cpu} label={t("Models")} />
        <Place to="/plugins" icon={Blocks} label={t("Plugins")} />
        <Place to="/settings" icon={Settings2} label={t("Settings")} />
      </footer>
    </nav>
  );
}
