// The frame around every screen, and which screen an address means.
import "./shell.css";
import { MapPinOff } from "lucide-react";
import { ErrorBoundary, getErrorMessage } from "react-error-boundary";
import { Route, Switch, useLocation } from "wouter";
import { useLinked, useServer } from "../api/socket";
import { t } from "../i18n";
import { Models } from "../models/Models";
import { Plugins } from "../plugins/Plugins";
import { Report } from "../report/Report";
import { Compare } from "../session/Compare";
import { NewSession } from "../session/NewSession";
import { Session } from "../session/Session";
import { Modal, ModalTitle } from "../ui/Dialog";
import { Empty, Notice, Spinner } from "../ui/notices";
import { Toaster } from "../ui/Toaster";
import { showDrawer, useOverlay } from "./overlay";
import { Page } from "./Page";
import { usePreferences } from "./preferences";
import { Settings } from "./Settings";
import { useShortcuts } from "./Shortcuts";
import { Sidebar } from "./Sidebar";

function Screen() {
  return (
    <Switch>
      <Route path="/" component={NewSession} />
      <Route<{ id: string; tab?: string; seq?: string }> path="/s/:id/:tab?/:seq?">
        {({ id, tab, seq }) => (
          <Session
            key={id}
            id={id}
            tab={tab === "trajectory" ? tab : "chat"}
            seq={seq && /^\d+$/.test(seq) ? Number(seq) : undefined}
          />
        )}
      </Route>
      <Route path="/compare/:a/:b">{({ a, b }) => <Compare a={a} b={b} />}</Route>
      <Route path="/report" component={Report} />
      <Route path="/models" component={Models} />
      <Route path="/plugins/:row?" component={Plugins} />
      <Route path="/settings" component={Settings} />
      <Route>
        <Page title="dsh">
          <Empty icon={MapPinOff} title={t("There is nothing at this address")} />
        </Page>
      </Route>
    </Switch>
  );
}

function Broken({ error }: { error: unknown }) {
  return (
    <Page title="dsh">
      <Notice tone="bad">
        {t("This screen failed: {{error}}. Reloading loses nothing.", {
          error: getErrorMessage(error) ?? "",
        })}
      </Notice>
    </Page>
  );
}

export function App() {
  const { language, sidebar } = usePreferences();
  const { dialog, drawer } = useOverlay();
  const linked = useLinked();
  const refusal = useServer((server) => server.refusal);
  const [location] = useLocation();
  useShortcuts();
  return (
    // Every text is read afresh when the language changes.
    <div className="app" key={language}>
      <button type="button" className="button skip" onClick={() => document.querySelector("main")?.focus()}>
        {t("Skip to the content")}
      </button>
      {sidebar && <Sidebar className="wide-only" />}
      <main tabIndex={-1}>
        {!linked && (
          <output className="lost row">
            {refusal ? (
              t("The server refuses this tab: {{why}}", { why: refusal })
            ) : (
              <>
                <Spinner /> {t("The connection is lost. Reconnecting…")}
              </>
            )}
          </output>
        )}
        <ErrorBoundary FallbackComponent={Broken} resetKeys={[location]}>
          <Screen />
        </ErrorBoundary>
      </main>
      {drawer && (
        <Modal className="drawer" onClose={() => showDrawer(false)}>
          <ModalTitle hidden>{t("Sessions")}</ModalTitle>
          <Sidebar />
        </Modal>
      )}
      {dialog}
      <Toaster />
    </div>
  );
}
