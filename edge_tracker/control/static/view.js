// The picture with its boxes, and picking on it. Places are shares of the picture, 0 to 1.

const LEAST_DRAG_PX = { mouse: 5, pen: 8, touch: 12 };

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const clamp = (share) => Math.min(Math.max(share, 0), 1);

export class View {
  #canvas;
  #context;
  #shown = null;
  #press = null;

  constructor(canvas, onPick) {
    this.#canvas = canvas;
    this.#context = canvas.getContext("2d");
    this.onPick = onPick;
    canvas.onpointerdown = (event) => this.#begin(event);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerup = (event) => this.#finish(event);
    canvas.onpointercancel = () => this.#release();
    canvas.oncontextmenu = (event) => this.#press && event.preventDefault();
    addEventListener("keydown", ({ key }) => key === "Escape" && this.#release());
    new ResizeObserver(() => this.#draw()).observe(canvas.parentElement);
  }

  get isPressed() {
    return this.#press !== null;
  }

  // A moving object cannot be boxed, so the picture holds still during a press.
  show(status, picture) {
    if (this.#press) return picture.close();
    this.#shown?.picture.close();
    this.#shown = { status, picture };
    this.#canvas.dataset.frame = status.frame;
    this.#draw();
  }

  #place({ clientX, clientY }) {
    const { left, top, width, height } = this.#canvas.getBoundingClientRect();
    return [clamp((clientX - left) / width), clamp((clientY - top) / height)];
  }

  #begin(event) {
    if (!this.#shown || this.#press || event.button !== 0) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#press = { start: event, point: this.#place(event), box: null };
    this.#draw();
  }

  #move(event) {
    if (event.pointerId !== this.#press?.start.pointerId) return;
    const { start, point: [x, y] } = this.#press;
    const [toX, toY] = this.#place(event);
    const travel = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
    const box = [Math.min(x, toX), Math.min(y, toY), Math.abs(toX - x), Math.abs(toY - y)];
    this.#press.box = travel < (LEAST_DRAG_PX[event.pointerType] ?? LEAST_DRAG_PX.mouse) ? null : box;
    this.#draw();
  }

  #finish(event) {
    if (event.pointerId !== this.#press?.start.pointerId) return;
    this.#move(event);
    const { point, box } = this.#press;
    this.onPick({ ...(box ? { box } : { point }), frame: this.#shown.status.frame }, event.shiftKey);
    this.#release();
  }

  #release() {
    this.#press = null;
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { status, picture } = this.#shown;
    const scale = this.#fit(...status.size);
    const [width, height] = status.size.map((side) => side * scale);
    const scaled = (box) => box.map((value) => value * scale);
    this.#context.drawImage(picture, 0, 0, width, height);
    for (const { id, state, box, confidence, parts } of status.targets) {
      if (!box) continue;
      for (const part of parts) this.#outline(scaled(part), colour("pick"), 1);
      this.#outline(scaled(box), colour(state), 2, state === "coasting");
      this.#label(`${id} · ${Math.round(confidence * 100)}%`, scaled(box), colour(state), width);
    }
    if (this.#press) {
      const { point: [x, y], box } = this.#press;
      const dragged = box?.map((share, index) => share * (index % 2 ? height : width));
      this.#outline(dragged ?? [x * width - 6, y * height - 6, 12, 12], colour("pick"), 2);
    }
  }

  // The canvas is the picture and nothing more, so a click is right at any aspect ratio.
  #fit(frameWidth, frameHeight) {
    const canvas = this.#canvas;
    const { clientWidth, clientHeight } = canvas.parentElement;
    const scale = Math.min(clientWidth / frameWidth, clientHeight / frameHeight);
    const [width, height] = [frameWidth * scale, frameHeight * scale];
    const dots = [width, height].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== dots[0] || canvas.height !== dots[1]) [canvas.width, canvas.height] = dots;
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    this.#context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    return scale;
  }

  // A dark edge keeps the line visible on any ground.
  #outline(box, strokeStyle, lineWidth, isDashed = false) {
    const context = this.#context;
    context.setLineDash(isDashed ? [6, 4] : []);
    Object.assign(context, { strokeStyle: "#00000070", lineWidth: lineWidth * 2 }).strokeRect(...box);
    Object.assign(context, { strokeStyle, lineWidth }).strokeRect(...box);
  }

  #label(text, [x, y, , h], background, pictureWidth) {
    const context = Object.assign(this.#context, { font: "600 12px system-ui, sans-serif" });
    const [width, height] = [context.measureText(text).width + 10, 18];
    const left = Math.min(x - 1, pictureWidth - width);
    const top = y > height + 3 ? y - height - 3 : y + h + 3;
    Object.assign(context, { fillStyle: background }).fillRect(left, top, width, height);
    Object.assign(context, { fillStyle: colour("ground") }).fillText(text, left + 5, top + 13);
  }
}
