import type { LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { t } from "./language";
import { runOrToast } from "./toasts";

type ButtonProps = Omit<ComponentProps<"button">, "onClick"> & { onClick?(): unknown };

export function Button({ onClick, className = "", ...rest }: ButtonProps) {
  return (
    <button
      type="button"
      className={`button ${className}`}
      onClick={onClick && (() => runOrToast(onClick))}
      {...rest}
    />
  );
}

export function IconButton({
  icon: Icon,
  label,
  className = "",
  ...rest
}: ButtonProps & { icon: LucideIcon; label: string }) {
  return (
    <Button className={`icon ${className}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </Button>
  );
}

interface SelectProps {
  label: string;
  value: string;
  /** Labels by value. */
  options: Record<string, string>;
  /** The label to show when the value is empty and not among the options. */
  placeholder?: string;
  onChange(value: string): unknown;
}

export function Select({ label, value, options, placeholder, onChange }: SelectProps) {
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={({ target }) => runOrToast(() => onChange(target.value))}
    >
      {!Object.hasOwn(options, value) && (
        <option value={value} hidden>
          {value || placeholder}
        </option>
      )}
      {Object.entries(options).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface DialogProps {
  title: string;
  /** Without an action, the dialog only informs. */
  action?: string;
  onSubmit?(fields: Record<string, string>): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

/** A form that stays open, with all that was typed, if submitting it fails. */
export function Dialog({ title, action, onSubmit, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [error, setError] = useState("");
  useEffect(() => dialog.current!.showModal(), []);
  async function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    try {
      await onSubmit?.(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>);
      dialog.current?.close();
    } catch (error) {
      setError((error as Error).message);
    }
  }
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        {error && (
          <p className="notice bad plain" role="alert">
            {error}
          </p>
        )}
        <footer>
          <Button onClick={() => dialog.current!.close()}>{action ? t("Cancel") : t("Done")}</Button>
          {action && <button className="button primary">{action}</button>}
        </footer>
      </form>
    </dialog>
  );
}
