// The images and text files that go with a message. A draft holds only their names: their bytes are too many for
// `localStorage`, so they wait in IndexedDB.

import type { api } from "dshd/client";

import { t } from "../ui/text.ts";
import { messageOf } from "../ui/toasts.tsx";
import { passes, pause } from "./agent.ts";
import { call } from "./daemon.ts";
import { newId } from "./ids.ts";
import { remembered } from "./preferences.ts";

/** As base64, an image of this size still fits in one call. */
const IMAGE_MIB = 20;
export const TEXT_MIB = 16;

/** A file that no stored draft names may still be in a draft that another tab could not store. */
const KEPT_MS = 60_000;

const FILE = /^<file name=("(?:[^"\\]|\\.)*")>\n([^]*)\n<\/file>$/;

export interface Attachment {
  id: string;
  name: string;
  /** An image that the service has already. */
  image?: api.Image;
}

/** A file as it was given, or what it has become. */
type Kept = File | api.Block;

const blocks = new Map<string, Promise<api.Block>>();
const hasKept = remembered("has-attachments", false);

/** It is checked and uploaded from now on; `blockOf` gives the result. */
export function attachmentOf(file: File): Attachment {
  const attachment = { id: `${Date.now()}-${newId()}`, name: file.name };
  if (file.size <= IMAGE_MIB << 20) keep(attachment.id, file);
  void load(attachment, () => file);
  return attachment;
}

/** The attachment that a part of a message was made from, if any. */
export function attachmentIn(block: api.Block): Attachment | undefined {
  if (block.type === "image") return { id: newId(), name: t("Image"), image: block };
  const file = fileIn(block);
  return file && attachmentOf(new File([file.text], file.name));
}

export function fileIn(block: api.Block): { name: string; text: string } | undefined {
  const [, name, text = ""] = (block.type === "text" && FILE.exec(block.text)) || [];
  try {
    return name ? { name: JSON.parse(name) as string, text } : undefined;
  } catch {
    return undefined;
  }
}

/** Waits through a lost connection. An error names the file. */
export function blockOf(attachment: Attachment): Promise<api.Block> {
  const { id, image } = attachment;
  if (image) return Promise.resolve({ ...image, type: "image" });
  return blocks.get(id) ?? load(attachment, () => inStore<Kept | undefined>((store) => store.get(id)));
}

/** Frees what was kept of those that are sent or removed. */
export function forget(attachments: Attachment[]): void {
  for (const { id } of attachments.filter(({ image }) => !image)) {
    blocks.delete(id);
    inStore((store) => store.delete(id)).catch(() => undefined);
  }
}

function load({ id, name }: Attachment, find: () => Kept | Promise<Kept | undefined>): Promise<api.Block> {
  const loading = async (): Promise<api.Block> => {
    try {
      const kept = await find();
      if (!kept) throw new Error(t("the browser has not kept it; attach it again"));
      if (!(kept instanceof File)) return kept;
      // No model takes an SVG as an image, and each can read it.
      const block = await (/^image\/(?!svg)/.test(kept.type) ? upload(kept) : read(kept));
      if (blocks.has(id)) keep(id, block);
      return block;
    } catch (error) {
      throw new Error(t("Cannot attach {}: {}", name, messageOf(error)), { cause: error });
    }
  };
  const block = loading();
  block.catch(() => undefined);
  blocks.set(id, block);
  return block;
}

async function upload(file: File): Promise<api.Block> {
  if (file.size > IMAGE_MIB << 20) throw new Error(t("it is larger than {} MiB; scale it down", IMAGE_MIB));
  for (const data = await base64(file); ; await pause()) {
    try {
      return { type: "image", ...(await call("images.put", { data })).image };
    } catch (error) {
      if (!passes(error)) throw error;
    }
  }
}

async function read(file: File): Promise<api.Block> {
  if (file.size > TEXT_MIB << 20)
    throw new Error(t("it is larger than {} MiB; name its path in the message instead", TEXT_MIB));
  const bytes = await file.arrayBuffer();
  let text = "\0";
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    // It is refused below, with the binary files that happen to decode.
  }
  if (text.includes("\0"))
    throw new Error(t("it is neither an image nor UTF-8 text; name its path in the message instead"));
  const lines = text.replaceAll("\r\n", "\n").trimEnd();
  return { type: "text", text: `<file name=${JSON.stringify(file.name)}>\n${lines}\n</file>` };
}

function base64(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^.*?,/, ""));
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsDataURL(file);
  });
}

/** If the browser cannot keep it, `blockOf` says so after a reload. */
function keep(id: string, kept: Kept): void {
  hasKept.value = true;
  inStore((store) => store.put(kept, id)).catch(() => undefined);
}

let database: Promise<IDBDatabase> | undefined;

async function inStore<T>(use: (store: IDBObjectStore) => IDBRequest): Promise<T> {
  database ??= new Promise((resolve) => {
    const opening = indexedDB.open("dshd-attachments");
    opening.onupgradeneeded = () => opening.result.createObjectStore("files");
    resolve(resultOf(opening));
  });
  return resultOf(use((await database).transaction("files", "readwrite").objectStore("files"))) as Promise<T>;
}

function resultOf<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(new Error(request.error?.message));
  });
}

/** Removes the files whose drafts are gone, as those of a deleted session. */
async function sweep(): Promise<void> {
  const ids = await inStore<string[]>((store) => store.getAllKeys());
  const stored = Object.values(localStorage).join();
  const unused = ids.filter((id) => !stored.includes(id) && parseInt(id) < Date.now() - KEPT_MS);
  forget(unused.map((id) => ({ id, name: "" })));
}

if (hasKept.peek()) sweep().catch(() => undefined);
