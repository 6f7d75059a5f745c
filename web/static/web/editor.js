// In the field for a Hugging Face model, Enter fetches it, where in any other it saves.

const editor = document.getElementById("editor");

editor.elements.model_hub?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  editor.requestSubmit(document.getElementById("fetch"));
});
