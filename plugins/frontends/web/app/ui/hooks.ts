import { useEffect, useState } from "preact/hooks";

import { link } from "../state/daemon.ts";
import { messageOf } from "./toasts.tsx";

interface Loaded<T> {
  value?: T | undefined;
  error?: string | undefined;
  reload: () => void;
}

/** Loads something, and again when `inputs` change or the connection is back. The old value stays meanwhile. */
export function useLoad<T>(load: () => PromiseLike<T> | undefined, inputs: unknown[]): Loaded<T> {
  const [state, setState] = useState<{ value?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  const online = link.value === "online";
  useEffect(() => {
    if (!online) return;
    let wanted = true;
    Promise.resolve(load()).then(
      (value) => wanted && setState({ value }),
      (error) => wanted && setState({ error: messageOf(error) }),
    );
    return () => void (wanted = false);
  }, [round, online, ...inputs]);
  return { ...state, reload: () => setRound((round) => round + 1) };
}

/** The time, anew at each interval. */
export function useClock(ms: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setNow(Date.now()), ms);
    return () => clearInterval(timer);
  }, [ms]);
  return now;
}

/** Whether a key belongs to an input method. Safari ends the composition before the key's event. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || event.keyCode === 229;
}
