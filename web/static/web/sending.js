// Sending forms: once for each press, and with the CSRF token of the present session.

const TOKEN_FIELD = "csrfmiddlewaretoken";
const PAUSE_MS = 10_000; // A send that the user stops leaves the page as it was, and no event says so.
let sentAt = new WeakMap(); // By form.

// A field may be named "method", which hides the form's property of that name.
const isPost = (form, button) => (button?.getAttribute("formmethod") ?? form.getAttribute("method")) === "post";

// The second click may land on the next page, if that came quickly.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.type === "submit" && button.form && isPost(button.form, button)) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (Date.now() - sentAt.get(form) < PAUSE_MS || (question && !confirm(question))) event.preventDefault();
  if (!event.defaultPrevented && isPost(form, submitter)) sentAt.set(form, Date.now());
});

// The Back button may bring the page back as it was left.
addEventListener("pageshow", () => (sentAt = new WeakMap()));

// Signing in again, as in another tab, changes the token. Django checks the last one that a form sends.
const presentToken = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1];

document.addEventListener("submit", ({ target: form, submitter, defaultPrevented }) => {
  if (defaultPrevented || !isPost(form, submitter) || !presentToken()) return;
  form.addEventListener("formdata", ({ formData }) => formData.append(TOKEN_FIELD, presentToken()), { once: true });
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  delete detail.parameters[TOKEN_FIELD];
  detail.headers["X-CSRFToken"] = presentToken();
});
