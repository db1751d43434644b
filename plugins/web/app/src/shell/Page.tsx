// A screen's top bar, and the plain page under it.
import { Menu, PanelLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { useServer } from "../api/socket";
import { t } from "../i18n";
import { useWords } from "../plugins/drawings";
import { IconButton } from "../ui/Button";
import { useFinished } from "./attention";
import { showDrawer } from "./overlay";
import { prefer, usePreferences } from "./preferences";

export function TopBar({ title, children }: { title: string; children?: ReactNode }) {
  const sidebar = usePreferences((preferences) => preferences.sidebar);
  const asks = useServer((server) => server.asks.length);
  const finished = useFinished();
  const name = useWords("title") ?? `${title} · dsh`;
  useEffect(() => {
    document.title = `${asks ? `(${asks}) ` : finished ? "✓ " : ""}${name}`;
  }, [asks, finished, name]);
  return (
    <header className="top-bar row">
      <IconButton
        className="narrow-only"
        icon={Menu}
        label={t("Sessions")}
        onClick={() => showDrawer(true)}
      />
      {!sidebar && (
        <IconButton
          className="wide-only"
          icon={PanelLeft}
          label={t("Show the sidebar")}
          onClick={() => prefer({ sidebar: true })}
        />
      )}
      {children ?? <h1 className="clip">{title}</h1>}
    </header>
  );
}

export function Page({ title, wide, children }: { title: string; wide?: boolean; children: ReactNode }) {
  return (
    <>
      <TopBar title={title} />
      {/* Firefox would make a stop for Tab of anything that scrolls. */}
      <div className="page" tabIndex={-1}>
        <div className={wide ? "stack wide" : "stack"}>{children}</div>
      </div>
    </>
  );
}
