// An xterm that shows one of the service's terminals. The service keeps the screen, decides its size and answers
// programs' queries, so this can come and go.

import { effect, signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { type api, Code, RpcError } from "dshd/client";

import { connected, hasCode, link } from "../state/daemon.ts";
import { remembered } from "../state/preferences.ts";
import { t } from "../ui/text.ts";
import { act, complain } from "../ui/toasts.tsx";
import { coloursOf, WIDTHS } from "./looks.ts";

/** As many as the service keeps. */
const SCROLLBACK = 2000;
const MOST_CELLS_ACROSS = 500;
const FIT_MS = 80;
const RETRY_MS = 400;

/** They say that the terminal got or lost the focus. With several tabs that means nothing. */
const FOCUS_REPORTS = ["\x1b[I", "\x1b[O"];

export const LEAVE_KEY = "Shift+F6";

export const forScreenReader = remembered("terminal-screen-reader", false);

interface Handlers {
  onKeys: (data: api.Bytes) => void;
  onLeave: () => void;
}

export class Display {
  readonly xterm = new Terminal({
    scrollback: SCROLLBACK,
    fontSize: 13,
    lineHeight: 1.15,
    minimumContrastRatio: 4.5,
    // It would log an error for each odd byte of a binary file.
    logLevel: "off",
    // For the widths of characters.
    allowProposedApi: true,
  });
  /** Another tab has made it larger than there is room for here. */
  readonly isCut = signal(false);

  readonly #terminal: { session: string; id: string };
  readonly #fitter = new FitAddon();
  readonly #stop = new AbortController();
  #fitTimer: ReturnType<typeof setTimeout> | undefined;
  #isFitting = true;

  constructor(box: HTMLElement, terminal: { session: string; id: string }, { onKeys, onLeave }: Handlers) {
    const { xterm } = this;
    this.#terminal = terminal;
    xterm.options.fontFamily = getComputedStyle(box).fontFamily;
    xterm.loadAddon(this.#fitter);
    xterm.unicode.register(WIDTHS);
    xterm.unicode.activeVersion = WIDTHS.version;
    xterm.open(box);
    xterm.onData((data) => FOCUS_REPORTS.includes(data) || onKeys(data));
    xterm.onBinary((data) => onKeys({ base64: btoa(data) }));
    xterm.attachCustomKeyEventHandler((event) => {
      const isLeave = event.shiftKey && event.key === "F6";
      const isCopy = event.ctrlKey && event.shiftKey && event.code === "KeyC";
      if (!isLeave && !isCopy) return true;
      event.preventDefault();
      if (event.type === "keydown" && isLeave) onLeave();
      else if (event.type === "keydown" && xterm.hasSelection()) this.copy();
      return false;
    });
    this.#listen(box);

    const observer = new ResizeObserver(() => this.#fitSoon());
    observer.observe(box);
    const undos = [
      () => observer.disconnect(),
      effect(() => void (xterm.options.theme = coloursOf(box))),
      effect(() => {
        Terminal.strings.tooMuchOutput = t(
          "There is too much output to read out. Go through the rows to read it.",
        );
        xterm.textarea!.ariaLabel = t("Terminal input. {} leaves it.", LEAVE_KEY);
        xterm.options.screenReaderMode = forScreenReader.value;
      }),
      effect(() => void (link.value === "online" && this.#fitSoon())),
    ];
    this.#stop.signal.addEventListener("abort", () => undos.forEach((undo) => undo()));
    void this.#follow();
  }

  dispose(): void {
    this.#stop.abort();
    clearTimeout(this.#fitTimer);
    this.xterm.dispose();
  }

  /** What is selected, or else what is in view. Neither a finger nor the keyboard can select. */
  text(): string {
    const { xterm } = this;
    if (xterm.hasSelection()) return xterm.getSelection();
    const top = xterm.buffer.active.viewportY;
    xterm.selectLines(top, top + xterm.rows - 1);
    const text = xterm.getSelection().trimEnd();
    xterm.clearSelection();
    return text;
  }

  readonly copy = act(async () => await navigator.clipboard.writeText(this.text()));

  /** Without its control characters, which could end the paste early and have the rest run. */
  paste(text: string): void {
    this.xterm.paste(text.replace(/[^\P{Cc}\t\r\n]/gu, ""));
  }

  isCursorHigh(): boolean {
    return this.xterm.buffer.active.cursorY < this.xterm.rows / 2;
  }

  asksForPassword(): boolean {
    const buffer = this.xterm.buffer.active;
    return /pass(word|phrase)|密码/i.test(
      buffer.getLine(buffer.baseY + buffer.cursorY)?.translateToString() ?? "",
    );
  }

  #listen(box: HTMLElement): void {
    // None of the page's shortcuts may fire from here.
    box.addEventListener("keydown", (event) => event.stopPropagation());
    box.addEventListener("focusin", () => this.#fitSoon());
    const onPaste = (event: ClipboardEvent): void => {
      event.preventDefault();
      event.stopPropagation();
      const text = event.clipboardData?.getData("text/plain");
      if (text) this.paste(text);
    };
    box.addEventListener("paste", onPaste, true);

    // xterm does not scroll by touch.
    let from = 0;
    box.addEventListener("pointerdown", (event) => (from = event.clientY));
    box.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "touch") return;
      const height = this.xterm.element!.clientHeight / this.xterm.rows;
      const lines = Math.trunc((from - event.clientY) / height);
      from -= lines * height;
      this.xterm.scrollLines(lines);
    });
  }

  #room(): api.TerminalOutput["size"] | undefined {
    const { rows = 0, cols = 0 } = this.#fitter.proposeDimensions() ?? {};
    const within = (count: number, least: number): number =>
      Math.min(Math.max(count, least), MOST_CELLS_ACROSS);
    return rows > 0 && cols > 0 ? { rows: within(rows, 2), columns: within(cols, 10) } : undefined;
  }

  /** The tab that was shown, resized or focused last decides the size. */
  #fitSoon(): void {
    clearTimeout(this.#fitTimer);
    this.#isFitting = true;
    const fit = async (): Promise<void> => {
      const size = this.#room();
      // If the connection is lost, it is asked for again when that is back. A terminal that is gone is not listed.
      if (size && link.peek() === "online")
        await Promise.resolve(
          (await connected()).call("userTerminal.resize", { ...this.#terminal, size }),
        ).catch(() => undefined);
      this.#isFitting = false;
    };
    this.#fitTimer = setTimeout(() => void fit(), FIT_MS);
  }

  /** Each call gives one window of output, and the next is made once that is drawn. */
  async #follow(): Promise<void> {
    const { signal: stop } = this.#stop;
    for (let from: number | undefined; ;) {
      const client = await connected();
      if (stop.aborted) return;
      const stream = client.call("userTerminal.attach", { ...this.#terminal, from });
      const cancel = (): void => stream.cancel();
      stop.addEventListener("abort", cancel);
      try {
        for await (const output of stream) {
          if (stop.aborted) return;
          await this.#draw(output);
          from = output.position;
        }
      } catch (error) {
        if (stop.aborted || hasCode(error, Code.NOT_FOUND)) return;
        const passes = error instanceof RpcError && (error.interrupted || error.code === Code.DISCONNECTED);
        if (!passes) complain(error);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
      stop.removeEventListener("abort", cancel);
    }
  }

  #draw({ size: { rows, columns }, isWhole, text }: api.TerminalOutput): Promise<void> {
    if (rows !== this.xterm.rows || columns !== this.xterm.cols) {
      this.xterm.resize(columns, rows);
      const room = this.#room();
      this.isCut.value = !this.#isFitting && !!room && (room.rows < rows || room.columns < columns);
    }
    // A reset within the text does not flicker.
    return new Promise((resolve) =>
      text ? this.xterm.write(isWhole ? `\x1bc${text}` : text, resolve) : resolve(),
    );
  }
}
