import io
from pathlib import Path

import pandas as pd
import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.report.conftest import FORMULA, LONG, TRICKY, open_page

ROWS = "return [...arguments[0].querySelector('tbody').rows].map(row => [...row.cells].map(cell => cell.textContent))"
CLIPPED = """
const right = document.documentElement.clientWidth + 0.5;
return [...document.querySelectorAll("td, th, img")]
  .filter((one) => one.getBoundingClientRect().right > right || one.scrollWidth > one.clientWidth + 1)
  .map((one) => one.textContent || one.alt);
"""
# Of each figure: the pairs of labels that overlap, and the labels that leave it. A line's box has room above and below
COLLISIONS = """
return [...document.images].flatMap((image) => {
  const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (character) => character.charCodeAt(0));
  const parsed = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
  const svg = document.body.appendChild(document.importNode(parsed.documentElement, true));
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map((text) => [text.textContent, text.getBoundingClientRect()]);
  svg.remove();
  const apart = (a, b) => a.right < b.left + 2 || b.right < a.left + 2 || a.bottom < b.top + 2 || b.bottom < a.top + 2;
  const inside = (a) => a.left > frame.left - 1 && a.right < frame.right + 1
    && a.top > frame.top - 2 && a.bottom < frame.bottom + 2;
  return labels.flatMap(([text, box], at) => [
    ...(inside(box) ? [] : [[image.alt, text]]),
    ...labels.slice(0, at).filter(([, other]) => !apart(box, other)).map(([other]) => [image.alt, text, other]),
  ]);
});
"""


def until(browser, condition):
    return WebDriverWait(browser, 20, poll_frequency=0.02).until(lambda _: condition())


def first(parent, selector):
    return parent.find_element("css selector", selector)


def saved_by(browser, button, folder):
    folder.mkdir()
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    button.click()
    return until(browser, lambda: [*folder.glob("*.csv"), *folder.glob("*.svg")])[0].read_bytes()


def test_the_page_opens_on_a_phone_without_errors_or_network(browser, full_run):
    text = open_page(browser, full_run.folder, 380)
    for phrase in ("plain baseline", "not for diagnosis", "Kaplan-Meier", "Core consistency", "t-SNE", "Calibration"):
        assert phrase in text
    assert browser.execute_script("return [...document.images].every(i => i.width > 0.7 * i.getAttribute('width'))")


def test_patients_are_searched_sorted_filtered_and_saved(browser, full_run, tmp_path):
    open_page(browser, full_run.folder)
    box = first(browser, ".table[data-name$=patients]")
    calls = full_run.predictions("subtype").query("method == 'auto'").set_index("sample")
    truth = full_run.table("subtype", "outcomes").set_index("sample")["truth"]

    def column(at):
        return [row[at] for row in browser.execute_script(ROWS, box)]

    first(box, "input").send_keys(calls.index[77].lower())
    until(browser, lambda: column(0) == [calls.index[77]])
    first(box, "input").send_keys("\b" * 40)
    likeliest = calls.filter(like="p_").max(axis=1).sort_values()
    for expected in (likeliest[:12], likeliest[::-1][:12]):
        first(box, "th:nth-child(4)").click()
        until(browser, lambda: [*map(float, column(3))] == pytest.approx([*expected], abs=1e-3))  # noqa: B023

    saved = pd.read_csv(io.BytesIO(saved_by(browser, first(box, ".save"), tmp_path / "all")), index_col="patient")
    assert saved["call"].to_dict() == calls["predicted"].to_dict() and saved["truth"].to_dict() == truth.to_dict()
    assert saved["probability"].is_monotonic_decreasing and saved["reasons"].str.count(";").eq(2).all()


def test_a_gene_is_looked_up_and_a_point_names_its_patient(browser, full_run):
    open_page(browser, full_run.folder)
    ranked = full_run.biomarkers("risk").query("method == 'auto'")
    field, answer = first(browser, "#lookup input"), first(browser, "#lookup .found")
    field.send_keys(ranked["feature"].iloc[299].lower())
    until(browser, lambda: "risk, auto: rank 300 of 930; not a finding" in answer.text)
    field.send_keys("(*")
    until(browser, lambda: "(* was not measured" in answer.text)

    image = first(browser, "figure[data-name$=subtype-1-auto-tsne] img")
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", image)
    mapped = full_run.embeddings("subtype").query("method == 'auto'")
    top = mapped.loc[mapped["tsne_2"].idxmax()]
    across = (top["tsne_1"] - mapped["tsne_1"].min()) / (mapped["tsne_1"].max() - mapped["tsne_1"].min())
    x, y = 96 * (0.75 + 3.2 * (0.05 + across) / 1.1), 96 * (0.15 + 3 * 0.05 / 1.1)  # by the figure's margins
    offset = round(x - image.size["width"] / 2), round(y - image.size["height"] / 2)
    ActionChains(browser, duration=50).pause(0.1).move_to_element_with_offset(image, *offset).perform()
    until(browser, lambda: first(browser, "#tooltip").text.startswith(f"{top['sample']}: "))


def test_users_text_stays_text_on_the_page_and_in_saved_files(browser, awkward_run, tmp_path):
    text = open_page(browser, awkward_run.folder, 380)
    assert TRICKY in text and "</td></script>MUTATION" in text and "<b>x</b>" in text
    box = first(browser, ".table[data-name$=patients]")
    Select(first(box, "select")).select_by_value("misclassified")
    first(box, "input").send_keys("onerror")
    until(browser, lambda: all(TRICKY in "".join(row) for row in browser.execute_script(ROWS, box)))
    assert not box.find_elements("css selector", "img")
    first(box, "input").send_keys("\b" * 7)

    saved = pd.read_csv(io.BytesIO(saved_by(browser, first(box, ".save"), tmp_path / "table")))
    assert saved["patient"].str.startswith("'@").all() and (saved["truth"] != saved["call"]).all()
    assert {TRICKY, f"'{FORMULA}"} <= set(saved["truth"])
    figure = first(browser, "figure[data-name$=confusion]")
    file = next(Path(awkward_run.folder, "figures/many").glob("1-*confusion.svg"))
    assert saved_by(browser, first(figure, ".svg"), tmp_path / "svg") == file.read_bytes()
    data = saved_by(browser, first(figure, ".data"), tmp_path / "data")
    assert data == file.with_suffix(".csv").read_bytes()
    counts = pd.read_csv(io.BytesIO(data))
    assert counts["patients"].sum() == awkward_run.metrics["tasks"]["many"]["patients"]
    assert {*LONG, f"'{FORMULA}"} <= set(counts["true"])
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("run", ["awkward_run", "full_run"])
def test_no_labels_collide_and_nothing_is_clipped_in_print(browser, request, run):
    open_page(browser, request.getfixturevalue(run).folder)
    assert browser.execute_script(COLLISIONS) == []
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        for millimetres in (210, 216):  # A4 and Letter
            page = {
                "width": int((millimetres - 28) / 25.4 * 96),
                "height": 900,
                "deviceScaleFactor": 1,
                "mobile": False,
            }
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", page)
            assert browser.execute_script(CLIPPED) == []
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
