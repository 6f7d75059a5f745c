const docs = document.getElementById("docs");

SwaggerUIBundle({
  domNode: docs,
  url: docs.dataset.schema,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // With every route listed, it would draw only those in view, and the browser's search would miss the rest.
  docExpansion: "none",
  filter: true,
  validatorUrl: null,
  // With this, someone who is signed in to the site can try requests without a token.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = docs.dataset.csrf;
    return request;
  },
});
