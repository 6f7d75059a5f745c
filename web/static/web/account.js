// The account and import pages.

// Copies a secret that is shown once. Browsers allow it only over HTTPS and on loopback.
for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  });
}

// Says that files are too large before they are sent.
for (const input of document.querySelectorAll("[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const most = Number(input.dataset.mostBytes);
    const total = [...input.files].reduce((sum, file) => sum + file.size, 0);
    input.setCustomValidity(total > most ? `This import takes at most ${most.toLocaleString("en")} bytes at once.` : "");
    input.reportValidity();
  });
}
