const MORE_ROWS = 200;
const collator = new Intl.Collator("en", { numeric: true });

/** The number that a cell starts with, as in "1,204", "< 1e-15", "80%" or "0.81 (0.77 to 0.85)"; or NaN. */
function leadingNumber(text) {
  const match = /^(?:< )?([-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?)(?:$|[ %])/.exec(text);
  return match ? Number(match[1].replaceAll(",", "")) : NaN;
}

/** Numbers by their value, then text, and empty cells last in either direction. */
function sortedRows(rows, column, sign) {
  const keyed = rows.map((row) => {
    const number = leadingNumber(row[column]);
    return { row, number, kind: ["", "–"].includes(row[column]) ? 2 : Number(isNaN(number)) };
  });
  const compare = (a, b) => (a.kind ? collator.compare(a.row[column], b.row[column]) : a.number - b.number);
  return keyed.sort((a, b) => a.kind - b.kind || sign * compare(a, b)).map((one) => one.row);
}

function setUpTable(box) {
  const grids = [...box.querySelectorAll("table")]; // the one on the screen, and any parts for paper
  const headings = [...grids[0].tHead.rows[0].cells];
  const [search, filter, more, count] = ["input", "select", ".more", ".count"].map((name) => box.querySelector(name));
  const texts = (row) => [...row.cells].map((cell) => cell.textContent);
  const allRows = once(() => (box.dataset.rows ? unpackJson(box.dataset.rows) : [...grids[0].tBodies[0].rows].map(texts)));
  let limit = grids[0].tBodies[0].rows.length;
  let order = null;

  async function chosenRows() {
    let rows = await allRows();
    const words = search?.value.toLowerCase().split(/\s+/).filter(Boolean) ?? [];
    if (filter?.selectedIndex) rows = rows.filter((row) => row[filter.selectedOptions[0].dataset.column] === filter.value);
    if (words.length) rows = rows.filter((row) => words.every((word) => row.join("\n").toLowerCase().includes(word)));
    return order ? sortedRows(rows, order.column, order.sign) : rows;
  }

  function rowElement(row, columns) {
    const line = element("tr");
    for (const text of columns.map((at) => row[at])) {
      line.appendChild(element("td", text)).classList.toggle("text", text.length > box.dataset.longest);
    }
    return line;
  }

  async function show() {
    const rows = await chosenRows();
    const shown = rows.slice(0, limit);
    for (const grid of grids) {
      const columns = JSON.parse(grid.dataset.columns);
      grid.tBodies[0].replaceChildren(...shown.map((row) => rowElement(row, columns)));
    }
    if (!count) return;
    const matching = rows.length < (await allRows()).length ? " that match" : "";
    count.textContent = `${shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows${matching}`;
    more.hidden = shown.length === rows.length;
  }

  headings.forEach((heading, column) => {
    heading.tabIndex = 0;
    heading.addEventListener("keydown", (event) => event.key === "Enter" && heading.click());
    heading.addEventListener("click", () => {
      order = { column, sign: order?.column === column ? -order.sign : 1 };
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
      show();
    });
  });
  search?.addEventListener("input", show);
  filter?.addEventListener("change", show);
  more?.addEventListener("click", () => {
    limit += MORE_ROWS;
    show();
  });
  box.querySelector(".save").addEventListener("click", async () => {
    downloadCsv(box.dataset.name, csv([texts(grids[0].tHead.rows[0]), ...(await chosenRows())]));
  });
}

document.querySelectorAll(".table").forEach(setUpTable);
