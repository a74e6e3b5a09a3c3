// The WebSocket to the tracker, which is opened again whenever it closes.

const RETRY_MS = 1000;
const NEWLINE = 10;

export class Connection {
  #socket;
  #decoding = Promise.resolve();

  constructor({ onFrame, onAnswer, isHolding }) {
    this.onFrame = onFrame;
    this.onAnswer = onAnswer;
    this.isHolding = isHolding;
    this.#open();
  }

  get isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  // "hold" makes the tracker keep the picture that is being pressed on.
  get #receipt() {
    return this.isHolding() ? "hold" : "next";
  }

  send(request) {
    if (this.isOpen) this.#socket.send(JSON.stringify(request));
  }

  #open() {
    const url = new URL(`socket${location.search}`, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = (this.#socket = new WebSocket(url));
    socket.binaryType = "arraybuffer";
    socket.onclose = () => setTimeout(() => this.#open(), RETRY_MS);
    socket.onmessage = ({ data }) => {
      if (typeof data === "string") return this.onAnswer(JSON.parse(data));
      // One after another, so that frames are shown in order.
      this.#decoding = this.#decoding
        .then(() => this.#decode(new Uint8Array(data)))
        .catch(console.error)
        .then(() => socket.readyState === WebSocket.OPEN && socket.send(this.#receipt));
    };
  }

  async #decode(bytes) {
    const end = bytes.indexOf(NEWLINE);
    const status = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    const picture = await createImageBitmap(new Blob([bytes.subarray(end + 1)]));
    this.onFrame(status, picture);
  }
}
