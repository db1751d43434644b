// Starts the app.
import "./ui/theme.css";
import { CSPProvider } from "@base-ui/react/csp-provider";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { answers } from "./api/calls";
import { App } from "./shell/App";
import { watchForNews } from "./shell/attention";
import { ignoreSecondClicks } from "./ui/doubleClicks";

ignoreSecondClicks();
watchForNews();

const root = document.getElementById("app");
if (root) {
  createRoot(root).render(
    <CSPProvider disableStyleElements>
      <QueryClientProvider client={answers}>
        <App />
      </QueryClientProvider>
    </CSPProvider>,
  );
}
