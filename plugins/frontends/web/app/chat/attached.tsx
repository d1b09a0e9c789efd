// The composer's attachments, and the ways in which files get there.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { type Attachment, attachmentOf, blockOf, forget } from "../state/attachments.ts";
import type { Composer } from "../state/composer.ts";
import type { Session } from "../state/session.ts";
import { useSettled } from "../ui/actions.tsx";
import { useLoad } from "../ui/hooks.ts";
import { Icon, IconButton, Problem } from "../ui/parts.tsx";
import { t } from "../ui/text.ts";
import { focusComposer, TOUCH } from "./focus.ts";
import { Picture } from "./messages.tsx";

const MOST = 20;

export function attach({ attachments, note }: Composer, files: File[]): void {
  const room = Math.max(0, MOST - attachments.peek().length);
  attachments.value = [...attachments.peek(), ...files.slice(0, room).map(attachmentOf)];
  const left = files.length - room;
  if (left > 0)
    note.value = t("A message takes {} files. Not attached: {}, and all after it.", MOST, files[room]!.name);
}

export function Attached({ composer: { attachments } }: { composer: Composer }): VNode | null {
  const all = attachments.value;
  // When one goes, the next moves under the pointer.
  const [removed, setRemoved] = useState<string>();
  const mayRemove = useSettled(removed) || removed === undefined;
  const remove = (one: Attachment): void => {
    if (!mayRemove) return;
    setRemoved(one.id);
    attachments.value = attachments.peek().filter(({ id }) => id !== one.id);
    forget([one]);
    if (!TOUCH.matches) focusComposer();
  };
  if (all.length === 0) return null;
  return (
    <ul class="attached" aria-label={t("Attachments")}>
      {all.map((one) => (
        <Chip key={one.id} attachment={one} onRemove={() => remove(one)} />
      ))}
    </ul>
  );
}

function Chip({ attachment, onRemove }: { attachment: Attachment; onRemove: () => void }): VNode {
  const { value, error } = useLoad(() => blockOf(attachment), [attachment.id]);
  return (
    <li class={error ? "refused" : ""}>
      {error ? (
        <Problem text={error} />
      ) : (
        <>
          {!value && <span class="spinner" role="img" aria-label={t("Loading")} />}
          {value && (value.type === "image" ? <Picture image={value} /> : <Icon name="file" />)}
          <span class="clip">{attachment.name}</span>
        </>
      )}
      <IconButton icon="close" label={t("Remove {}", attachment.name)} onClick={onRemove} />
    </li>
  );
}

/** Takes what is pasted or dropped anywhere but in another field, pane or dialog. True while files hover. */
export function useFiles(session: Session): boolean {
  const [hovers, setHovers] = useState(false);
  useEffect(() => {
    const isOurs = ({ target, defaultPrevented }: Event): boolean => {
      const other = (target as Element).closest?.("input, textarea, [contenteditable], .pane, dialog");
      return !defaultPrevented && (!other || other.matches(".composer textarea"));
    };
    const onPaste = (event: ClipboardEvent): void => {
      const { clipboardData: data } = event;
      if (!data || !isOurs(event)) return;
      focusComposer();
      // What is copied from a document comes both as text and as a picture of it.
      if (data.files.length === 0 || data.types.includes("text/plain")) return;
      event.preventDefault();
      attach(session.composer, [...data.files]);
    };
    const onDrag = (event: DragEvent): void => {
      const { dataTransfer: data, type } = event;
      if (!data?.types.includes("Files")) return;
      const takes = isOurs(event);
      setHovers(takes && type === "dragover");
      if (takes && type === "drop") attach(session.composer, [...data.files]);
      if (!takes && !event.defaultPrevented) data.dropEffect = "none";
      // Otherwise the browser leaves the page to show the file.
      event.preventDefault();
    };
    const stop = new AbortController();
    addEventListener("paste", onPaste, { signal: stop.signal });
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, onDrag, { signal: stop.signal });
    return () => stop.abort();
  }, [session]);
  return hovers;
}
