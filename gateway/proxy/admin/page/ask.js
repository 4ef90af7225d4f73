// Calls the gateway. A large request may take long, so a call is given up only when the health check is silent too.

const CHECK_EVERY_MS = 2000;
const SILENCE_MS = 6000;

/** The answer's JSON, or else an error of the same shape. */
export async function ask(url, options = {}) {
  const call = new AbortController();
  const watch = setInterval(() => {
    const silence = setTimeout(() => call.abort(), SILENCE_MS);
    fetch("healthz", { signal: call.signal, cache: "no-store" }).then(() => clearTimeout(silence), () => {});
  }, CHECK_EVERY_MS);
  try {
    const response = await fetch(url, { ...options, signal: call.signal });
    return { ...(await response.json()), canRetry: response.status >= 500 };
  } catch {
    return { error: "The gateway did not answer.", canRetry: true };
  } finally {
    clearInterval(watch);
  }
}
