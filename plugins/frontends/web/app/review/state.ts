// What a review has loaded: the list of files, and the lines of those that have been in view.

import { batch, type Signal, signal } from "@preact/signals";
import type { api } from "dshd/client";

import { call } from "../state/daemon.ts";
import { draft } from "../state/drafts.ts";
import type { Session } from "../state/session.ts";
import { messageOf } from "../ui/toasts.tsx";

/** A list reads the whole directory, so a busy agent gets one this often at most. */
const PAUSE_MS = 700;
const FILES_A_CALL = 16;
export const FIRST_LINES = 400;

export interface Comment extends api.ReviewComment {
  id: string;
}

export interface Loaded {
  /** As it was listed when it was read. */
  file: api.ReviewFile;
  diff: api.ReviewDiff;
  /** The comments that `diff.quotes` are for. */
  comments: string[];
}

export class FileState {
  /** It stays on show while a newer one is read. */
  readonly loaded = signal<Loaded | undefined>(undefined);
  readonly context = signal<api.LineSpan[]>([]);
  readonly maxLines = signal(FIRST_LINES);
  /** The user's choice. Without one, it is open unless it is viewed. */
  readonly isOpen = signal<boolean | undefined>(undefined);
  /** The last request, as text. */
  asked = "";
}

export class Changes {
  readonly list = signal<api.ReviewList | undefined>(undefined);
  readonly problem = signal<string | undefined>(undefined);
  readonly reverts = signal<api.PastRevert[]>([]);
  /** The path of the file at the top. */
  readonly current = signal<string | undefined>(undefined);
  /** The id of the comment whose field is open. */
  readonly editing = signal<string | undefined>(undefined);
  /** Of the whole session, whatever was compared when they were written. */
  readonly comments: Signal<Comment[]>;
  readonly filter = signal("");
  /** How far the view has gone into the current file, in pixels. */
  depth = 0;
  readonly session: Session;
  readonly span: api.ReviewSpan;

  /** By path, the stamp that a file had when it was marked. */
  readonly #viewed: Signal<Record<string, string>>;
  readonly #files = new Map<string, FileState>();
  readonly #due = new Map<FileState, { wanted: api.WantedDiff; comments: string[] }>();
  #listing: "idle" | "busy" | "again" = "idle";
  #isReading = false;

  constructor(session: Session, span: api.ReviewSpan) {
    [this.session, this.span] = [session, span];
    this.comments = draft<Comment[]>(`review:${session.id}:comments`, []);
    this.#viewed = draft(`review:${session.id}:viewed ${Object.values(span).join(" ")}`, {});
  }

  stateOf(path: string): FileState {
    if (!this.#files.has(path)) this.#files.set(path, new FileState());
    return this.#files.get(path)!;
  }

  isViewed({ path, stamp }: api.ReviewFile): boolean {
    return this.#viewed.value[path] === stamp;
  }

  setViewed({ path, stamp }: api.ReviewFile, isViewed: boolean): void {
    const others = Object.entries(this.#viewed.peek()).filter(([other]) => other !== path);
    batch(() => {
      this.#viewed.value = Object.fromEntries(isViewed ? [...others, [path, stamp]] : others);
      this.stateOf(path).isOpen.value = undefined;
    });
  }

  /** The list has no counts for some files, until they are read. */
  countsOf(file: api.ReviewFile): { added: number; removed: number } | undefined {
    const { added, removed } = file;
    if (added !== undefined && removed !== undefined) return { added, removed };
    const loaded = file.withheld ? undefined : this.stateOf(file.path).loaded.value;
    return loaded?.diff.digest && !loaded.diff.withheld ? loaded.diff : undefined;
  }

  async refresh(): Promise<void> {
    if (this.#listing !== "idle") return void (this.#listing = "again");
    this.#listing = "busy";
    const session = this.session.id;
    try {
      await this.session.open();
      const [list, reverts] = await Promise.all([
        call("changes.list", { session, span: this.span }),
        call("changes.reverts", { session }),
      ]);
      const isNew = JSON.stringify(list) !== JSON.stringify(this.list.peek());
      batch(() => {
        if (isNew) this.list.value = list;
        [this.reverts.value, this.problem.value] = [reverts, undefined];
      });
    } catch (error) {
      this.problem.value = messageOf(error);
    }
    if (this.session.log.turn) await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    const isDue = (this.#listing as string) === "again";
    this.#listing = "idle";
    if (isDue) await this.refresh();
  }

  /** Reads a file's lines, unless it has those. The files that come into view together share a call. */
  want(file: api.ReviewFile, comments: Comment[]): void {
    const state = this.stateOf(file.path);
    const [context, maxLines, ids] = [
      state.context.peek(),
      state.maxLines.peek(),
      comments.map(({ id }) => id),
    ];
    const wanted = { file, context, maxLines, quotes: comments.map(({ lines }) => lines) };
    const asked = JSON.stringify([wanted, ids]);
    if (asked === state.asked) return;
    state.asked = asked;
    this.#due.set(state, { wanted, comments: ids });
    if (this.#isReading) return;
    this.#isReading = true;
    setTimeout(() => void this.#read());
  }

  /** It has left the view before it was read. */
  forget(path: string): void {
    if (this.#due.delete(this.stateOf(path))) this.stateOf(path).asked = "";
  }

  async #read(): Promise<void> {
    while (this.#due.size > 0) {
      const due = [...this.#due].slice(0, FILES_A_CALL);
      const files = due.map(([, { wanted }]) => wanted);
      const diffs = await call("changes.read", { session: this.session.id, files }).catch((error) =>
        files.map((): api.ReviewDiff => {
          return { hunks: [], more: 0, added: 0, removed: 0, quotes: [], problem: messageOf(error) };
        }),
      );
      batch(() =>
        diffs.forEach((diff, at) => {
          const [[state, request], last] = [due[at]!, due[at]![0].loaded.peek()];
          if (this.#due.get(state) === request) this.#due.delete(state);
          if (diff.problem) state.asked = "";
          state.loaded.value =
            diff.problem && last
              ? { ...last, diff: { ...last.diff, problem: diff.problem } }
              : { file: request.wanted.file, diff, comments: request.comments };
        }),
      );
    }
    this.#isReading = false;
  }
}
