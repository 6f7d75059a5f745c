// In the field for a Hugging Face model, Enter fetches it, where in any other it saves.

const editor = document.getElementById("editor");

editor.elements.model_hub?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  editor.requestSubmit(document.getElementById("fetch"));
});

// A stage's new name shows at once where the other stages offer to start after it.
editor.addEventListener("input", ({ target }) => {
  if (!target.name.endsWith("__name")) return;
  const { place } = target.closest(".stage").dataset;
  for (const box of editor.querySelectorAll(`.after [value="${place}"]`)) {
    box.nextSibling.textContent = target.value || `Stage ${Number(place) + 1}`;
  }
});
