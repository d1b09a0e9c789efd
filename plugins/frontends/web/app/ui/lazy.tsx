import { signal } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";

import { link } from "../state/daemon.ts";
import { Problem } from "./parts.tsx";
import { t } from "./text.ts";

/** A component whose code is loaded when it is first shown. */
export function lazy<P extends object>(load: () => Promise<FunctionComponent<P>>): FunctionComponent<P> {
  const state = signal<{ Loaded?: FunctionComponent<P>; hasFailed?: boolean }>({});
  return (props) => {
    const [{ Loaded, hasFailed }, isOnline] = [state.value, link.value === "online"];
    useEffect(() => {
      if (Loaded || !isOnline) return;
      load().then(
        (Loaded) => (state.value = { Loaded }),
        () => (state.value = { hasFailed: true }),
      );
    }, [isOnline]);
    if (Loaded) return <Loaded {...props} />;
    // A browser does not ask again for a script that has failed, so only a reload helps.
    return (
      <div class="page">
        {hasFailed ? (
          <>
            <Problem
              text={t(
                "This part of the page did not load. The connection is lost, or dshd has been updated.",
              )}
            />
            <div class="row">
              <button onClick={() => location.reload()}>{t("Reload the page")}</button>
            </div>
          </>
        ) : (
          <span class="spinner" role="img" aria-label={t("Loading")} />
        )}
      </div>
    );
  };
}
