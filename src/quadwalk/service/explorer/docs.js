// The API reference. Where there is a key, examples have real ids only once it has been given.

const ui = SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#docs",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  tryItOutEnabled: true,
  plugins: [() => ({ statePlugins: { auth: { wrapActions: { authorize } } } })],
  onComplete() {
    const value = sessionStorage.getItem("key"); // as given to the explorer
    if (value && ui.specSelectors.securityDefinitions()) ui.preauthorizeApiKey("key", value);
  },
});

function authorize(original) {
  return async (given) => {
    original(given);
    const response = await fetch("examples.json", {
      headers: { Authorization: `Bearer ${given.key.value}` },
    });
    if (response.ok) ui.specActions.updateSpec(await response.text());
  };
}
