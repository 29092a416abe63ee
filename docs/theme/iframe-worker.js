// A browser starts no worker from a file, so there the search's script runs in a hidden frame.
// With a script of this name at hand, the theme does not fetch one.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(src) {
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const inner = document.body.appendChild(frame).contentWindow;
      const script = Object.assign(inner.document.createElement("script"), { src });
      const loaded = new Promise((done) => (script.onload = done));
      inner.postMessage = (data) => this.onmessage?.({ data });
      inner.document.head.append(script);
      // A copy, as a worker gets: the script changes the query, which would empty the search box.
      this.postMessage = (message) => {
        const data = structuredClone(message);
        loaded.then(() => inner.dispatchEvent(new MessageEvent("message", { data })));
      };
      this.terminate = () => frame.remove();
    }
  };
}
