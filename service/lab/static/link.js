// The URL's fragment, which holds `index`, `profile`, `q` and `view`, so that the page can be shared and reloaded.

export const readLink = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** A value of null removes its key. `method` is "pushState" or "replaceState". */
export function updateLink(changes, method = "replaceState") {
  const entries = Object.entries({ ...readLink(), ...changes }).filter(([, value]) => value !== null);
  const hash = `#${new URLSearchParams(entries)}`;
  if (hash !== location.hash) history[method](null, "", new URL(hash, location.href));
}
