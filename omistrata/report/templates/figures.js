const NEAR = 12; // pixels
const tooltip = document.getElementById("tooltip");

function setUpFigure(figure) {
  const image = figure.querySelector("img");
  const { name, csv, points } = figure.dataset;
  figure.querySelector(".svg").addEventListener("click", () => download(`${name}.svg`, image.src));
  figure.querySelector(".data").addEventListener("click", async () => downloadCsv(name, await unpack(csv)));
  if (!points) return;
  const patients = once(() => unpackJson(points));

  async function nameNearest({ clientX, clientY }) {
    const box = image.getBoundingClientRect();
    let nearest = { distance: NEAR };
    for (const [x, y, patient] of await patients()) {
      const distance = Math.hypot(box.left + (x * box.width) / 1000 - clientX, box.top + (y * box.height) / 1000 - clientY);
      if (distance < nearest.distance) nearest = { distance, patient };
    }
    tooltip.hidden = !nearest.patient;
    tooltip.textContent = nearest.patient ?? "";
    tooltip.style.left = "0";
    tooltip.style.left = `${Math.max(0, Math.min(clientX + 10, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${clientY - tooltip.offsetHeight - 10}px`;
  }

  image.addEventListener("pointermove", nameNearest);
  image.addEventListener("click", nameNearest); // a touch screen has no hovering
  image.addEventListener("mouseleave", () => (tooltip.hidden = true));
}

document.querySelectorAll("figure").forEach(setUpFigure);
addEventListener("scroll", () => (tooltip.hidden = true));
