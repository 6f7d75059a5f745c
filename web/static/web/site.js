// What every page does in the browser. Pages work without it, apart from their charts and live updates.

const toast = document.getElementById("toast");

function say(...parts) {
  if (toast.textContent === parts.map((part) => part.textContent ?? part).join("")) return; // A link keeps its focus.
  toast.replaceChildren(...parts);
  toast.hidden = !parts.length;
}

document.addEventListener("htmx:sendError", () => say("Ridgeline cannot be reached, so this page may be out of date."));
document.addEventListener("htmx:responseError", (event) => {
  const page = new DOMParser().parseFromString(event.detail.xhr.responseText, "text/html");
  say(...(page.getElementById("refusal")?.childNodes ?? [`That failed with status ${event.detail.xhr.status}.`]));
});
document.addEventListener("htmx:afterRequest", (event) => event.detail.successful && say());

// A live answer rewrites each field's errors, and the fields themselves must keep in step.
document.addEventListener("htmx:afterSettle", () => {
  for (const errors of document.querySelectorAll("div.field > .errors")) {
    const input = errors.parentElement.querySelector("input, select, textarea");
    const notes = errors.parentElement.querySelectorAll(".errorlist, .hint");
    input.setAttribute("aria-invalid", errors.childElementCount > 0);
    input.setAttribute("aria-describedby", Array.from(notes, (note) => note.id).join(" "));
  }
});

document.addEventListener("click", (event) => event.target.closest("[data-print]") && print());

// Copies the text of the element that the button names. Over plain HTTP there is no clipboard API, so it is selected first.
document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  const write = navigator.clipboard?.writeText(source.textContent) ?? Promise.reject();
  const isCopied = await write.then(() => true, () => document.execCommand("copy"));
  button.textContent = isCopied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 3000);
});

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details[data-print-open]:not([open])");
  folded.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => folded.forEach((fold) => (fold.open = false)), { once: true });
});
