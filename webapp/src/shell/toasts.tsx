import { X } from "lucide-react";
import { connection } from "../api/client";
import { Store, useStore } from "../store";
import { t } from "./language";
import { route } from "./route";

const failure = new Store("");

// An error is about one action on one page, so it goes with the next action, page or connection.
const clear = () => failure.set("");
route.subscribe(clear);
connection.subscribe(() => connection.get().state === "open" && clear());

/** Runs an action that the user asked for, and shows a toast with the error if it fails. */
export async function runOrToast(action: () => unknown): Promise<void> {
  clear();
  try {
    await action();
  } catch (error) {
    failure.set((error as Error).message);
  }
}

export function Toast() {
  const message = useStore(failure);
  return (
    message && (
      <div className="toast" role="alert">
        <span className="plain">{message}</span>
        <button className="button icon" aria-label={t("Dismiss")} onClick={clear}>
          <X />
        </button>
      </div>
    )
  );
}
