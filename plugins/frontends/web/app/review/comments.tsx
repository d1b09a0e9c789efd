// Comments on lines. Each is a draft from its first letter, until all are sent as one message.

import { batch } from "@preact/signals";
import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { call } from "../state/daemon.ts";
import { newId } from "../state/ids.ts";
import { Action, agreed } from "../ui/actions.tsx";
import { painted, spelled } from "../ui/diff.tsx";
import { isComposing } from "../ui/hooks.ts";
import { Icon, IconButton } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { tell } from "../ui/toasts.tsx";
import { focusDiffs } from "./scroller.tsx";
import type { Changes, Comment } from "./state.ts";

const QUOTED_LINES = 12;

/** The comment whose field is to get the focus, once it is drawn. */
let wantsFocus: string | undefined;

export function written({ comments }: Changes): Comment[] {
  return comments.value.filter(({ text }) => text.trim());
}

/** Opens a new comment, and drops those that were left empty. */
export function addComment(changes: Changes, path: string, lines: api.ReviewLine[]): string {
  const id = newId();
  batch(() => {
    changes.comments.value = [...written(changes), { id, path, lines: unmarked(lines), text: "" }];
    changes.editing.value = wantsFocus = id;
  });
  return id;
}

export function setLines(changes: Changes, id: string, lines: api.ReviewLine[]): void {
  wantsFocus = id;
  change(changes, id, { lines: unmarked(lines) });
}

function unmarked(lines: api.ReviewLine[]): api.ReviewLine[] {
  return lines.map((line) => ({ ...line, marks: undefined }));
}

function change({ comments }: Changes, id: string, part: Partial<Comment>): void {
  comments.value = comments.peek().map((comment) => (comment.id === id ? { ...comment, ...part } : comment));
}

/** Such as `Lines 3–5`. */
export function nameOf(lines: api.ReviewLine[]): string {
  const now = lines.flatMap((line) => line.new ?? []);
  const numbers = now.length > 0 ? now : lines.map((line) => line.old!);
  const [first, last] = [numbers[0], numbers.at(-1)!];
  if (first === undefined) return t("The whole file");
  if (now.length === 0)
    return first === last ? t("Removed line {}", first) : t("Removed lines {}–{}", first, last);
  return first === last ? t("Line {}", first) : t("Lines {}–{}", first, last);
}

interface CardProps {
  changes: Changes;
  comment: Comment;
  /** Those on show that it is about. Without any, it quotes what it was written on. */
  lines: api.ReviewLine[];
  isOutdated?: boolean;
  /** It is not beside its file, so it names that. */
  isListed?: boolean;
}

export function CommentCard({ changes, comment, lines, isOutdated, isListed }: CardProps): VNode | null {
  const [card, area] = [useRef<HTMLDivElement>(null), useRef<HTMLTextAreaElement>(null)];
  const [isListEditing, setListEditing] = useState(false);
  const { id, path, text } = comment;
  const isEditing = isListed ? isListEditing : changes.editing.value === id;
  // An element that is moved, as after a change of the diff, loses the focus.
  const hadFocus = area.current !== null && area.current === document.activeElement;
  useLayoutEffect(() => {
    if (!area.current || !(hadFocus || wantsFocus === id)) return;
    area.current.focus({ preventScroll: hadFocus });
    if (!hadFocus) card.current!.scrollIntoView({ block: "nearest" });
    wantsFocus = undefined;
  });
  if (!isEditing && !text.trim()) return null;

  const place = nameOf(lines.length > 0 ? lines : comment.lines);
  const about = `${spelled(path)}, ${place}`;
  const leave = (): void => {
    const number =
      card.current?.previousElementSibling?.querySelector<HTMLElement>(".cell:not(.none) .number");
    if (number) number.focus({ preventScroll: true });
    else focusDiffs();
  };
  const edit = (): void => {
    wantsFocus = id;
    if (isListed) setListEditing(true);
    else changes.editing.value = id;
  };
  const close = (): void => {
    leave();
    setListEditing(false);
    batch(() => ([changes.editing.value, changes.comments.value] = [undefined, written(changes)]));
  };
  const discard = async (): Promise<void> => {
    const title = t("Discard this comment?");
    if (text.trim() && !(await agreed({ title, body: text, label: t("Discard"), isDangerous: true }))) return;
    leave();
    changes.comments.value = changes.comments.peek().filter((other) => other.id !== id);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const isDone = event.key === "Escape" || (event.key === "Enter" && (event.ctrlKey || event.metaKey));
    if (!isDone || isComposing(event)) return;
    event.preventDefault();
    close();
  };
  return (
    <div ref={card} class="review-comment" role="group" aria-label={t("Comment on {}", about)}>
      <div class="row">
        <small class="clip">
          {isListed ? about : place}
          {isOutdated && ` · ${t("These lines have changed since")}`}
        </small>
        {!isEditing && <IconButton icon="edit" label={t("Edit the comment on {}", about)} onClick={edit} />}
        <Action icon="trash" label={t("Discard the comment on {}", about)} run={discard} />
      </div>
      {lines.length === 0 && comment.lines.length > 0 && <Quote lines={comment.lines} limit={QUOTED_LINES} />}
      {isEditing ? (
        <>
          <textarea
            ref={area}
            aria-label={t("Comment")}
            placeholder={t("What should change here?")}
            value={text}
            onInput={(event) => change(changes, id, { text: event.currentTarget.value })}
            onKeyDown={onKeyDown}
          />
          <div class="row spread">
            <small>
              <span class="for-mouse">{t("Shift-click a number to take more lines.")}</span>
              <span class="for-touch">{t("Tap another line to take more lines.")}</span>
            </small>
            <button onClick={close}>{t("Done")}</button>
          </div>
        </>
      ) : (
        <p class="plain">{text}</p>
      )}
    </div>
  );
}

export function Quote({ lines, limit }: { lines: api.ReviewLine[]; limit: number }): VNode {
  return (
    <div class="diff">
      {lines.slice(0, limit).map((line) => (
        <div class={!line.old ? "added" : !line.new ? "removed" : "same"} data-number={line.new ?? line.old}>
          <span>
            {painted(line.text, line.marks)}
            {line.cut && "…"}
          </span>
        </div>
      ))}
      {lines.length > limit && <div class="meta">{t("{} more lines", lines.length - limit)}</div>}
    </div>
  );
}

/** All comments, also those whose file is not in this diff, and the button that sends them. */
export function CommentsBar({ changes }: { changes: Changes }): VNode | null {
  const [isOpen, setOpen] = useState(false);
  const { session, comments } = changes;
  const all = written(changes);
  const send = async (): Promise<void> => {
    await session.open();
    const { text } = await call("changes.message", { session: session.id, comments: all });
    const isSent = ({ id, text }: Comment): boolean => all.some((one) => one.id === id && one.text === text);
    // Another tab may have sent them meanwhile.
    if (comments.peek().filter(isSent).length < all.length)
      throw new Error(t("The comments have changed. Look at them, and send again."));
    await session.send([{ type: "text", text }]);
    focusDiffs();
    comments.value = comments.peek().filter((comment) => !isSent(comment));
    tell(t("The comments were sent."));
  };
  // One whose text is being replaced is empty for a moment.
  if (all.length === 0 && !(isOpen && comments.value.length > 0)) return null;
  return (
    <div class="review-bar">
      <div class="row">
        <button class="summary" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name="chevron" />
          <span class="clip">{t("Comments not yet sent: {}", all.length)}</span>
        </button>
        <Action class="primary" icon="send" disabled={all.length === 0} run={send}>
          {all.length === 1 ? t("Send 1 comment") : t("Send {} comments", all.length)}
        </Action>
      </div>
      {isOpen && (
        <div class="review-items">
          {comments.value.map((comment) => (
            <CommentCard key={comment.id} {...{ changes, comment }} lines={[]} isListed />
          ))}
        </div>
      )}
    </div>
  );
}
