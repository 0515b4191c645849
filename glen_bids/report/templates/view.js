for (const canvas of document.querySelectorAll("canvas[data-view]")) {
  const view = JSON.parse(canvas.dataset.view);
  const pen = canvas.getContext("2d");
  const output = canvas.parentNode.querySelector("output");
  let [turn, tilt, chosen, last] = [0.5, 0.9, -1, null];

  // The camera starts behind and above the head, so the brain's left is on the left.
  const project = (point) => {
    const [x, y, z] = point.map((mm, axis) => (mm - view.centre[axis]) / (1.15 * view.reach));
    const across = x * Math.cos(turn) - y * Math.sin(turn);
    const away = x * Math.sin(turn) + y * Math.cos(turn);
    const up = away * Math.sin(tilt) + z * Math.cos(tilt);
    return [(canvas.clientWidth * (1 + across)) / 2, (canvas.clientWidth * (1 - up)) / 2];
  };

  const draw = () => {
    canvas.width = canvas.height = canvas.clientWidth * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = "#c8c8c8";
    for (const point of cloud) pen.fillRect(...project(point), 1.3, 1.3);
    const points = view.points.map(project);
    view.edges.forEach(([first, second], k) => {
      pen.strokeStyle = view.colours[k] + "77";
      pen.beginPath();
      pen.moveTo(...points[first]);
      pen.lineTo(...points[second]);
      pen.stroke();
    });
    pen.fillStyle = view.ink;
    points.forEach((point, k) => {
      pen.beginPath();
      pen.arc(...point, k === chosen ? 8 : 4, 0, 2 * Math.PI);
      pen.fill();
    });
    pen.font = "14px sans-serif";
    pen.textAlign = "center";
    const marks = { L: [-0.9, 0, 0], R: [0.9, 0, 0], front: [0, 1.05, 0] };
    for (const [text, way] of Object.entries(marks)) {
      pen.fillText(text, ...project(way.map((step, axis) => view.centre[axis] + step * view.reach)));
    }
    output.textContent = view.names[chosen] ?? "";
  };

  const follow = (event) => {
    const frame = canvas.getBoundingClientRect();
    const pointer = [event.clientX - frame.left, event.clientY - frame.top];
    if (event.type === "pointermove" && event.buttons && last) {
      turn += (pointer[0] - last[0]) / 100;
      tilt += (pointer[1] - last[1]) / 100;
    }
    last = pointer;
    const gaps = view.points.map(project).map(([x, y]) => Math.hypot(x - pointer[0], y - pointer[1]));
    const least = Math.min(...gaps);
    chosen = least < (event.pointerType === "touch" ? 24 : 12) ? gaps.indexOf(least) : -1;
    draw();
  };

  for (const type of ["pointerdown", "pointermove"]) canvas.addEventListener(type, follow);
  // The canvas has no size until its section is unfolded.
  new ResizeObserver(draw).observe(canvas);
}
