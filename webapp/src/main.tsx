import { createRoot } from "react-dom/client";
import { connect } from "./api/client";
import { App } from "./shell/App";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/chat.css";
import "./styles/text.css";
import "./styles/pages.css";

await connect();
createRoot(document.getElementById("app")!).render(<App />);
