// What the user has prepared and not yet sent. It lives outside the components, and in the browser's storage, so it
// outlasts a change of page and a reload.
import * as database from "idb-keyval";
import type { ModelChoice } from "../api/aliases";
import { fieldsOf } from "../api/json";
import { Store } from "../store";
import type { Upload } from "./uploads";

/** The choices for a session that does not exist yet. One that exists has its own, in dsh. */
export interface Choices {
  model?: ModelChoice;
  mode?: string;
  preset?: string;
}

export interface Content {
  text: string;
  uploads: Upload[];
}

export class Draft extends Store<Content & { choices: Choices }> {
  private static all = new Map<string, Draft>();

  /** `owner` is a session's id, or the folder of a new session. */
  static of(owner: string): Draft {
    if (!this.all.has(owner)) this.all.set(owner, new Draft(owner));
    return this.all.get(owner)!;
  }

  private constructor(private owner: string) {
    const choices = fieldsOf<Choices>(localStorage.getItem(`dsh.choices ${owner}`));
    super({ text: localStorage.getItem(`dsh.draft ${owner}`) ?? "", uploads: [], choices });
    // Images are too large for local storage.
    void database.get<Upload[]>(`uploads ${owner}`).then((uploads) => uploads && this.prepend({ text: "", uploads }));
  }

  setText(text: string): void {
    this.set({ ...this.get(), text });
    save(`dsh.draft ${this.owner}`, text);
  }

  setUploads(uploads: Upload[]): void {
    this.set({ ...this.get(), uploads });
    const key = `uploads ${this.owner}`;
    void (uploads.length ? database.set(key, uploads) : database.del(key));
  }

  setChoices(choices: Choices): void {
    this.set({ ...this.get(), choices });
    save(`dsh.choices ${this.owner}`, Object.keys(choices).length ? JSON.stringify(choices) : "");
  }

  /** Empties the draft, and returns what it held. The choices stay. */
  take(): Content {
    const { text, uploads } = this.get();
    this.setText("");
    if (uploads.length) this.setUploads([]);
    return { text, uploads };
  }

  prepend({ text, uploads }: Content): void {
    if (text) this.setText([text, this.get().text].filter(Boolean).join("\n"));
    if (uploads.length) this.setUploads([...uploads, ...this.get().uploads]);
  }
}

const save = (key: string, value: string) => (value ? localStorage.setItem(key, value) : localStorage.removeItem(key));
