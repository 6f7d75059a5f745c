// The account and import pages.

// Says that files are too large before they are sent.
for (const input of document.querySelectorAll("[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const most = Number(input.dataset.mostBytes);
    const total = [...input.files].reduce((sum, file) => sum + file.size, 0);
    input.setCustomValidity(total > most ? `This import takes at most ${most.toLocaleString("en")} bytes at once.` : "");
    input.reportValidity();
  });
}
