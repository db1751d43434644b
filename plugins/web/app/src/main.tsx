// Starts the app.
import "./ui/theme.css";
import { createRoot } from "react-dom/client";

const root = document.getElementById("app");
if (root) createRoot(root).render(<h1>dsh</h1>);
