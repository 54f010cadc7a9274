// Pans and zooms the SVG that the server laid out. Nodes and labels keep their size on screen.

const svg = document.querySelector("#graph");
// The horizontal margin has room for half of a label.
const X_MARGIN_PIXELS = 95;
const Y_MARGIN_PIXELS = 50;
const DRAG_THRESHOLD_PIXELS = 4;
const KEY_PAN_PIXELS = 60;

function initializeGraph() {
  const labels = svg.querySelectorAll("text");
  // The layout is round, so it is stretched to the shape of the frame.
  const stretch = Math.min(Math.max((svg.clientWidth - 2 * X_MARGIN_PIXELS) / svg.clientHeight, 0.4), 1.7);
  const nodes = [...svg.querySelectorAll(".node")].map((element, index) => ({
    element,
    x: element.dataset.x * stretch,
    y: Number(element.dataset.y),
    label: labels[index],
    labelWidth: labels[index].getComputedTextLength(),
    labelOffset: Number(labels[index].getAttribute("y")),
    edges: [],
  }));
  for (const { element, label, x, y } of nodes) {
    for (const group of [element.firstElementChild, label.parentNode]) group.setAttribute("transform", `translate(${x} ${y})`);
  }
  for (const line of svg.querySelectorAll("line")) {
    const [source, target] = line.dataset.ends.split(" ").map((index) => nodes[index]);
    for (const [name, value] of Object.entries({ x1: source.x, y1: source.y, x2: target.x, y2: target.y })) {
      line.setAttribute(name, value);
    }
    source.edges.push([line, target]);
    target.edges.push([line, source]);
  }
  // The point at the center of the frame, and the pixels per unit.
  const view = { x: 0, y: 0, scale: 1 };
  let fittedScale = 1;
  let settleTimer;

  // Nodes are in order of importance, so a label is shown unless an earlier one overlaps it.
  function selectLabels() {
    const boxes = [];
    const labelGap = nodes.length > 40 ? 34 : 14;
    for (const node of nodes) {
      const box = { x: node.x * view.scale, y: node.y * view.scale + node.labelOffset, width: node.labelWidth };
      const isFree = boxes.every(
        (other) => Math.abs(other.y - box.y) > labelGap || Math.abs(other.x - box.x) > (other.width + box.width) / 2 + 14,
      );
      if (isFree) boxes.push(box);
      node.label.classList.toggle("labeled", isFree);
    }
    history.replaceState({ view }, "");
  }

  function drawView() {
    const [width, height] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
    svg.style.setProperty("--unit", 1 / view.scale);
    svg.style.setProperty("--node-size", Math.min(1, Math.max(0.4, view.scale * 1.2)));
    clearTimeout(settleTimer);
    settleTimer = setTimeout(selectLabels, 60);
  }

  function fitView() {
    const [xs, ys] = [nodes.map((node) => node.x), nodes.map((node) => node.y)];
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    fittedScale = Math.min(
      (svg.clientWidth - 2 * X_MARGIN_PIXELS) / (right - left),
      (svg.clientHeight - 2 * Y_MARGIN_PIXELS) / (bottom - top),
      2.5,
    );
    Object.assign(view, { x: (left + right) / 2, y: (top + bottom) / 2, scale: fittedScale });
    drawView();
  }

  function panView(xPixels, yPixels) {
    view.x -= xPixels / view.scale;
    view.y -= yPixels / view.scale;
    drawView();
  }

  // `point` is the pointer position that stays fixed. A `factor` of 0 fits the whole graph.
  function zoomView(factor, point) {
    if (!factor) return fitView();
    const frame = svg.getBoundingClientRect();
    const x = point ? point.clientX - frame.left - frame.width / 2 : 0;
    const y = point ? point.clientY - frame.top - frame.height / 2 : 0;
    panView(-x, -y);
    view.scale = Math.min(Math.max(view.scale * factor, fittedScale / 3), 12);
    panView(x, y);
  }

  const pointers = new Map();
  let dragDistance = 0;
  svg.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    pointers.set(event.pointerId, event);
    dragDistance = 0;
  });
  addEventListener("pointermove", (event) => {
    const previous = pointers.get(event.pointerId);
    if (!previous) return;
    pointers.set(event.pointerId, event);
    const measureDistance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
    dragDistance += measureDistance(event, previous);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other) zoomView(measureDistance(event, other) / measureDistance(previous, other), other);
    else panView(event.clientX - previous.clientX, event.clientY - previous.clientY);
  });
  for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => pointers.delete(event.pointerId));
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("click", (event) => {
    if (event.detail && dragDistance > DRAG_THRESHOLD_PIXELS) event.preventDefault();
  });
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomView(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event);
  });
  svg.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!direction && factor === undefined)) return;
    event.preventDefault();
    if (direction) panView(...direction.map((sign) => sign * KEY_PAN_PIXELS));
    else zoomView(factor);
  });
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => zoomView(Number(button.dataset.zoom)));
  }

  function highlightNode(node, isActive) {
    svg.classList.toggle("has-active", isActive);
    for (const element of [node.element, node.label]) element.classList.toggle("active", isActive);
    for (const [line, neighbor] of node.edges) {
      for (const element of [line, neighbor.element, neighbor.label]) element.classList.toggle("near", isActive);
    }
  }

  for (const node of nodes) {
    for (const name of ["pointerenter", "focus"]) node.element.addEventListener(name, () => highlightNode(node, true));
    for (const name of ["pointerleave", "blur"]) node.element.addEventListener(name, () => highlightNode(node, false));
    node.element.addEventListener("keyup", (event) => {
      if (event.key !== "Tab") return;
      Object.assign(view, { x: node.x, y: node.y });
      drawView();
    });
  }

  // Back returns to the same part of the graph.
  const savedView = history.state?.view;
  fitView();
  Object.assign(view, savedView);
  selectLabels();
  new ResizeObserver(drawView).observe(svg);
}

if (svg) initializeGraph();
