const MOST_FOUND = 20;

/** The positions of the names that are `query` or hold it as a word, as "ESR1|2099" does; and of others that hold it. */
function findFeatures(lowered, query) {
  const [whole, within, similar] = [[], [], []];
  const pattern = query.replace(/[^\p{L}\p{N}]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`);
  const asWord = new RegExp(`(^|[|;,_:( ])${pattern}($|[|;,_:) ]|\\.\\d+$)`, "u");
  lowered.forEach((name, at) => {
    if (!name.includes(query)) return;
    (name === query ? whole : asWord.test(name) ? within : similar).push(at);
  });
  return { found: [...whole, ...within], similar };
}

/** One ranking's word on the feature at `at`. tables/lookup.py describes the planes. */
function describeRank(index, ranking, planes, at) {
  const code = [0, 1, 2, 3].reduce((sum, byte) => sum + planes[byte * index.names.length + at] * 256 ** byte, 0);
  const rank = Math.floor(code / 2);
  const place = rank > index.exactRanks ? `in the top ${rank - index.exactRanks}%` : `rank ${rank.toLocaleString("en")}`;
  const finding = ranking.tested ? (code % 2 ? "; a finding" : "; not a finding") : "";
  const result = rank ? `${place} of ${ranking.total.toLocaleString("en")}${finding}` : "not among its features";
  return `${ranking.task}, ${ranking.method}: ${result}`;
}

function omicsAt(index, at) {
  return index.omics.find(([, count]) => (at -= count) < 0)[0];
}

function setUpLookup(box) {
  const [input, output] = [box.querySelector("input"), box.querySelector(".found")];
  const load = once(async () => {
    const index = await unpackJson(box.dataset.index);
    const planes = await Promise.all([...box.querySelectorAll("[data-ranks]")].map((one) => unpack(one.dataset.ranks)));
    return { index, planes, lowered: index.names.map((name) => name.toLowerCase()) };
  });
  input.addEventListener("focus", load);
  input.addEventListener("input", async () => {
    const { index, planes, lowered } = await load();
    const query = input.value.trim();
    output.replaceChildren();
    if (!query) return;
    const { found, similar } = findFeatures(lowered, query.toLowerCase());
    for (const at of found.slice(0, MOST_FOUND)) {
      const list = element("ul");
      list.append(...index.rankings.map((ranking, n) => element("li", describeRank(index, ranking, planes[n], at))));
      output.append(element("p", `${index.names[at]} (${omicsAt(index, at)})`), list);
    }
    if (found.length > MOST_FOUND) output.append(element("p", `And ${found.length - MOST_FOUND} more.`));
    if (found.length) return;
    const omics = index.omics.map(([name]) => name).join(", ");
    output.append(element("p", `${query} was not measured: no analysed feature of ${omics} has that name.`));
    const names = new Set(similar.slice(0, MOST_FOUND / 2).map((at) => index.names[at]));
    if (names.size) output.append(element("p", `Similar names: ${[...names].join(", ")}.`));
  });
}

document.querySelectorAll("#lookup").forEach(setUpLookup);
