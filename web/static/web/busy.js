// Asking again when Ridgeline is busy, and telling it which live answers are no longer wanted.

const pageId = crypto.getRandomValues(new Uint32Array(2)).join("-");
const newest = new WeakMap(); // By the element that asks: its number as a form, and that of its last question.
let asked = 0;

// Where typing replaces the question under way, the server may drop it too.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const serial = ++asked;
  const form = newest.get(detail.elt)?.form ?? serial;
  newest.set(detail.elt, { form, serial });
  if (detail.elt.getAttribute("hx-sync") === "this:replace") detail.headers["X-Live-Form"] = `${pageId}-${form} ${serial}`;
});

document.addEventListener("htmx:responseError", ({ detail }) => {
  if (detail.xhr.status !== 429) return;
  const { elt, verb, path } = detail.requestConfig;
  const refused = newest.get(elt);
  const askAgain = () => elt.isConnected && newest.get(elt) === refused && htmx.ajax(verb, path, { source: elt });
  setTimeout(askAgain, 1000 * detail.xhr.getResponseHeader("Retry-After"));
});

for (const form of document.querySelectorAll("form[data-resend-after]")) {
  const timer = setTimeout(() => form.requestSubmit(), 1000 * form.dataset.resendAfter);
  form.addEventListener("submit", () => clearTimeout(timer));
}
