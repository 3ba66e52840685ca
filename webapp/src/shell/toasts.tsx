import { X } from "lucide-react";
import { Store, useStore } from "../store";
import { t } from "./language";

const failure = new Store("");

/** Runs an action that the user asked for, and shows a toast with the error if it fails. */
export async function runOrToast(action: () => unknown): Promise<void> {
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
        <button className="button icon" aria-label={t("Dismiss")} onClick={() => failure.set("")}>
          <X />
        </button>
      </div>
    )
  );
}
