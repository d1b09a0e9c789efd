// One file: its heading, what the user should know of it, and its content.

import type { api } from "dshd/client";
import type { VNode } from "preact";
import { useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";

import { fileHref, href } from "../state/route.ts";
import type { Session } from "../state/session.ts";
import { Action } from "../ui/actions.tsx";
import { Form } from "../ui/form.tsx";
import { useLoad } from "../ui/hooks.ts";
import { lazy } from "../ui/lazy.tsx";
import { Markdown } from "../ui/markdown.tsx";
import { Icon, IconButton, Problem } from "../ui/parts.tsx";
import { PathsContext, shortPath } from "../ui/paths.tsx";
import { baseName, t } from "../ui/text.ts";
import { download, type Opened, openFile, sizeOf } from "./disk.ts";
import type { EditorCommands } from "./editor.tsx";
import { useEdit } from "./saving.tsx";

const Editor = lazy(async () => (await import("./editor.tsx")).Editor);

interface ViewerProps {
  session: Session;
  path: string;
  line: number | undefined;
  opened: Opened;
  replace: (file: api.UserFile) => void;
}

export function Viewer({ session, path, line, opened, replace }: ViewerProps): VNode {
  const { file, error, isMissing } = opened;
  const { edit, isStale, result, change, save, compare, keepBoth, discard } = useEdit(
    session,
    path,
    opened,
    replace,
  );
  const text = edit?.text ?? file?.text;
  const isMarkdown = /\.(md|markdown)$/i.test(path) && !file?.part;
  const hasPreview = text !== undefined && (isMarkdown || !!file?.image);
  const [wantsSource, setSource] = useState(!!line || !!edit);
  useEffect(() => void (line && setSource(true)), [line]);
  const showsEditor = text !== undefined && (wantsSource || !hasPreview);
  const canEdit = !!edit || file?.kind === "text";
  const commands = useRef<EditorCommands>(null);

  const onKeyDown = (event: KeyboardEvent): void => {
    if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "s") return;
    event.preventDefault();
    save();
  };
  const real = file && shortPath(session.cwd, file.path);
  return (
    <section class="viewer" tabIndex={-1} aria-label={path} onKeyDown={onKeyDown}>
      <div class="row heading">
        <a
          class="button quiet square back"
          href={href("session", session.id, "files")}
          title={t("All files")}
          aria-label={t("All files")}
        >
          <Icon name="chevron" />
        </a>
        <h2 title={file?.path ?? path}>
          <span class="clip muted">{path.slice(0, -baseName(path).length)}</span>
          <span class="clip">{baseName(path)}</span>
        </h2>
        {hasPreview && (
          <button
            class="quiet"
            aria-pressed={wantsSource}
            data-repeats
            onClick={() => setSource(!wantsSource)}
          >
            {t("Source")}
          </button>
        )}
        {showsEditor && (
          <IconButton icon="search" label={t("Find")} onClick={() => commands.current?.find()} />
        )}
        {showsEditor && !file?.part && (
          <IconButton icon="list" label={t("Go to line")} onClick={() => commands.current?.goToLine()} />
        )}
        {file && file.kind !== "other" && !isMissing && (
          <Action icon="download" label={t("Download")} run={() => download(session, file)} />
        )}
      </div>
      <div class="notes">
        <Problem text={result.error ?? (isStale && isMissing ? undefined : error)} />
        {isStale && (
          <div class="row wrap warning">
            <span role="alert">
              {isMissing
                ? t("The file was removed while you edited it.")
                : t("The file changed on disk while you edited it.")}
            </span>
            {keepBoth && (
              <button onClick={() => (keepBoth(), commands.current?.focus())}>{t("Keep both")}</button>
            )}
            <button onClick={compare}>{t("Compare")}</button>
          </div>
        )}
        {file && real !== path && !path.includes("..") && <p>{t("It leads to {}", real!)}</p>}
        {file?.hasPlaceholders && <p>{t("Secrets are shown as placeholders. A save keeps their values.")}</p>}
        {file?.kind === "unknown-encoding" && (
          <p>{t("It is not UTF-8 or UTF-16, so it cannot be edited here.")}</p>
        )}
        {file?.part && <PartNote session={session} path={path} part={file.part} />}
      </div>
      {showsEditor ? (
        <Editor
          id={`${session.id}:${path}`}
          name={path}
          text={text}
          line={line}
          firstLine={file?.part?.from ?? 1}
          onChange={canEdit ? change : undefined}
          commands={commands}
        />
      ) : text !== undefined && isMarkdown ? (
        <Document path={file?.path ?? path} text={text} />
      ) : file?.image ? (
        <Picture
          name={path}
          address={edit ? `data:image/svg+xml,${encodeURIComponent(edit.text.toWellFormed())}` : file.image}
        />
      ) : (
        <p class="nothing muted">
          {file?.kind === "binary" && t("A binary file of {}. Download it to open it.", sizeOf(file.size))}
          {file?.kind === "other" &&
            t("A broken link, a pipe, a socket or a device. It has no content to show.")}
          {!file && !error && <span class="spinner" role="img" aria-label={t("Loading")} />}
        </p>
      )}
      <div class="row status">
        <small class="clip">
          {file && file.kind !== "other" && [sizeOf(file.size), ...file.format].join(" · ")}
          {showsEditor && canEdit && (
            <kbd>
              {file && " · "}
              {t("Esc, then Tab, leaves the editor")}
            </kbd>
          )}
        </small>
        <small role="status">{edit ? t("Not saved") : result.isSaved && t("Saved")}</small>
        {canEdit && (edit || result.isSaved) && (
          <>
            <Action class="quiet" disabled={!edit} run={discard}>
              {t("Discard")}
            </Action>
            <button class="primary" aria-disabled={!edit} onClick={save}>
              {t("Save")}
            </button>
          </>
        )}
      </div>
    </section>
  );
}

function PartNote({
  session,
  path,
  part,
}: {
  session: Session;
  path: string;
  part: api.UserFilePart;
}): VNode {
  const { from, lines, total, cutLines } = part;
  const last = from + lines - 1;
  const goTo = ({ line }: Record<string, string>): Promise<void> => {
    location.hash = fileHref(session.id, path, Number(line));
    return Promise.resolve();
  };
  return (
    <div class="row wrap">
      <p>
        {t("It is too large to edit here.")}{" "}
        {lines === 0
          ? t("It has no line {}.", from)
          : total
            ? t("Lines {} to {} of {} are shown.", from, last, total)
            : t("Lines {} to {} are shown.", from, last)}{" "}
        {cutLines > 0 && t("Long lines that are cut: {}.", cutLines)}{" "}
        {lines > 0 && last !== total && <a href={fileHref(session.id, path, last + 1)}>{t("Next lines")}</a>}
      </p>
      {lines !== total && (
        <Form name={`line:${session.id}:`} label={t("Go")} action={goTo}>
          <input
            required
            name="line"
            type="number"
            min={1}
            aria-label={t("Go to line")}
            placeholder={t("Go to line")}
          />
        </Form>
      )}
    </div>
  );
}

function Document({ path, text }: { path: string; text: string }): VNode {
  const paths = useContext(PathsContext)!;
  const folder = path.slice(0, Math.max(0, path.lastIndexOf("/"))) || ".";
  const inFile = useMemo(() => ({ ...paths, document: { folder, Image: InlineImage } }), [paths, folder]);
  return (
    <div class="document" role="region" tabIndex={0} aria-label={t("Preview")}>
      <PathsContext.Provider value={inFile}>
        <Markdown text={text} />
      </PathsContext.Provider>
    </div>
  );
}

function InlineImage({ path, label }: { path: string; label: string }): VNode {
  const { session } = useContext(PathsContext)!.finder;
  const { value, error } = useLoad(() => openFile(session, path), [path]);
  return value?.image ? (
    <img src={value.image} alt={label} />
  ) : (
    <span class="muted" title={error}>
      <Icon name="image" /> {label || baseName(path)}
    </span>
  );
}

function Picture({ name, address }: { name: string; address: string }): VNode {
  const [broken, setBroken] = useState<string>();
  if (broken === address) return <p class="nothing muted">{t("This browser cannot show the image.")}</p>;
  return (
    <div class="image">
      <img src={address} alt={name} onError={() => setBroken(address)} />
    </div>
  );
}
