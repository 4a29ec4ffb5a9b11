for (const slider of document.querySelectorAll(".slider")) {
  const view = slider.querySelector(".view");
  const buttons = [...slider.querySelectorAll("button")];
  const set = (name, value) => view.style.setProperty(name, value);
  let zoom = 1, at = [0.5, 0.5], last = null;

  const show = () => {
    at = at.map(share => Math.min(Math.max(share, 0), 1));
    set("--zoom", zoom);
    set("--at", at.map(share => `${100 * share}%`).join(" "));
    view.classList.toggle("enlarged", zoom > 1);
    for (const button of buttons) button.setAttribute("aria-pressed", button.value == zoom);
  };
  const place = event => {
    const box = view.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  };

  slider.querySelector("input").oninput = ({ target }) => set("--split", `${target.value}%`);
  slider.querySelector("select").onchange = ({ target }) =>
    view.querySelectorAll(".left img").forEach((each, n) => (each.hidden = n != target.selectedIndex));
  for (const button of buttons) button.onclick = () => ((zoom = +button.value), show());
  view.onclick = event => {
    if (zoom == 1 && !event.target.matches("input")) [zoom, at] = [4, place(event)];
    show();
  };
  view.onpointerdown = event => {
    if (zoom == 1 || event.target.matches("input")) return;
    last = place(event);
    view.setPointerCapture(event.pointerId);
  };
  view.onpointermove = event => {
    if (!last) return;
    const now = place(event);
    at = at.map((share, axis) => share - (now[axis] - last[axis]) / (zoom - 1));
    last = now;
    show();
  };
  view.onpointerup = view.onpointercancel = () => (last = null);
}
