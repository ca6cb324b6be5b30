// Drawing a picture, class bars and the trace.

const MOST_CLASSES = 6;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

export function drawPicture(canvas, values, [rows, columns]) {
  Object.assign(canvas, { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  values.forEach((value, pixel) => {
    image.data.fill(255 * value, 4 * pixel, 4 * pixel + 3);
    image.data[4 * pixel + 3] = 255;
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

export function drawClasses(list, chances, names) {
  const ranked = names.map((name, number) => [name, chances[number]]).sort((a, b) => b[1] - a[1]);
  list.replaceChildren(...ranked.slice(0, MOST_CLASSES).map(([name, chance]) => {
    const [row, label, figure, bar] = ["li", "span", "b", "i"].map((tag) => document.createElement(tag));
    label.textContent = name;
    figure.textContent = `${(100 * chance).toFixed(0)}%`;
    bar.style.setProperty("--share", `${100 * chance}%`);
    row.append(label, figure, bar);
    return row;
  }));
}

// `trace` holds each point's lowest, highest and mean value. `limits` are where it saturates.
export function drawTrace(canvas, [lows, highs, means], { paired, range_v: limits }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  if (!lows.length) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [least, most] = [Math.min(...lows), Math.max(...highs)];
  const span = most - least || Math.abs(most) || 1;
  // Round steps, so that the scale stands still while the scene changes a little.
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(span / 4))).find((n) => n >= span / 4);
  const [first, last] = [Math.ceil(least / step) - 1, Math.floor(most / step) + 1];
  const left = 58;
  const x = (point) => left + ((width - left - 8) * (point + 0.5)) / lows.length;
  const y = (value) => height - 12 - ((height - 24) * (value / step - first)) / (last - first);
  const stroke = (name, thickness, draw) => {
    pen.beginPath();
    draw();
    Object.assign(pen, { strokeStyle: colour(name), lineWidth: thickness });
    pen.stroke();
  };
  const across = (value) => {
    pen.moveTo(left, y(value));
    pen.lineTo(width, y(value));
  };

  Object.assign(pen, { font: `11px ${colour("figures")}`, fillStyle: colour("quiet"), textAlign: "right" });
  for (let tick = first; tick <= last; tick++) {
    stroke("line", 1, () => across(tick * step));
    pen.fillText(`${+(tick * step).toPrecision(4)}${limits ? " V" : ""}`, left - 6, y(tick * step) + 4);
  }
  stroke("trace", Math.max((0.6 * (width - left)) / lows.length, 0.7), () => lows.forEach((low, point) => {
    pen.moveTo(x(point), y(limits ? low : Math.min(low, 0)) + 0.7);
    pen.lineTo(x(point), y(limits ? highs[point] : Math.max(highs[point], 0)) - 0.7);
  }));
  if (paired) stroke("mean", 1.5, () => means.forEach((mean, point) => pen.lineTo(x(point), y(mean))));
  if (limits) stroke("bad", 2, () => limits.forEach(across));
}
