"""Opens a report in headless Chromium. Usage: page_test.py ASSAY. Exits with 77 if it cannot."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.common.by import By
except ImportError:
    webdriver = None

ASSAY = Path(sys.argv.pop(1)).resolve()
MARKUP = "</code><img src=x onerror=\"document.title='run'\"></script> & 'é'"
KERNEL = """void k(float* dst, const float* src, int n) {
  for (int i = 0; i < n; ++i) dst[i] = i % 8 == 7 ? -1 : src[i] > 0 ? src[i] : 0;
}"""
MANIFEST = """op = "relu"
dtype = "f32"
source = "k.so"
entry = "k"
args = ["dst", "src", "n"]
[domain]
n = { min = 1, max = 1000 }"""

# The least contrast of any visible text against what lies behind it, as WCAG defines that.
LEAST_CONTRAST = """
const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
const linear = (c) => (c <= 10 ? c / 3294 : ((c / 255 + 0.055) / 1.055) ** 2.4);
const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
function behind(element) {
  const colour = channels(getComputedStyle(element).backgroundColor);
  return colour[3] === 0 ? behind(element.parentElement) : colour;
}
const ratios = [...document.querySelectorAll("body *")]
  .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
  .map((e) => light(channels(getComputedStyle(e).color)) / light(behind(e)));
return [Math.min(...ratios.map((r) => Math.max(r, 1 / r))), light(behind(document.body))];
"""


def make_report(folder):
    """A campaign that finds a fault, and a benchmark that slows at the commit c12."""

    def assay(*words):
        return subprocess.run([ASSAY, *words], cwd=folder, stdout=subprocess.DEVNULL).returncode

    for day in range(20):
        times = {MARKUP: 100 if day < 12 else 110, "steady/" + "long" * 40: 50}
        rows = [{"name": name, "real_time": time} for name, time in times.items()]
        (folder / "times.json").write_text(json.dumps({"benchmarks": rows}))
        assert assay("import", "times.json", f"--commit=c{day}", f"--machine={MARKUP}") == 0
    (folder / "k.c").write_text(KERNEL)
    (folder / "<b>.toml").write_text(MANIFEST)
    subprocess.run(["cc", "-shared", "-fPIC", "k.c", "-o", "k.so"], cwd=folder, check=True)
    flags = ["--backend=cpu", "--cases=20", "--seed=1", "--commit=c20", "--max-elements=1000"]
    assert assay("fuzz", "<b>.toml", "normalization.softmax2x4_2x2_f32", *flags) == 1
    assert assay("report") == 1
    return folder / "assay-out"


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.out = make_report(Path(scratch.name))
        options = webdriver.ChromeOptions()
        for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        cls.browser = webdriver.Chrome(
            service=Service(shutil.which("chromedriver")), options=options
        )
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        self.open()

    def open(self, width=1280, height=720, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        self.browser.get((self.out / "report.html").as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def shown(self, selector):
        found = self.browser.find_elements(By.CSS_SELECTOR, selector)
        return [element.get_attribute("textContent") for element in found if element.is_displayed()]

    def test_needs_no_other_file_and_logs_no_error(self):
        fetched = self.browser.execute_script("return performance.getEntriesByType('resource')")
        self.assertEqual(fetched, [])
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_first_screen_says_what_is_wrong_and_since_when(self):
        for width, height in ((1280, 720), (360, 640)):
            self.open(width, height)
            headlines = self.find(".headlines")
            self.assertLess(headlines.rect["y"] + headlines.rect["height"], height)
            self.assertEqual(self.find("h1").text, "✗ 1 new finding and 1 slower benchmark")
            self.assertRegex(headlines.text, r"new since \d{4}-\d\d-\d\d \(c20\)")
            self.assertIn("in c11..c12", headlines.text)

    def test_finding_has_its_case_picture_and_replay_line(self):
        self.assertIn("n=8", self.find("article pre").text)
        self.assertGreater(self.find("article .wrong").rect["width"], 0)
        line = self.find(".replay").text.replace("assay", '"$0"', 1)
        replay = subprocess.run(["sh", "-c", line, ASSAY], cwd=self.out.parent, capture_output=True)
        self.assertEqual(replay.returncode, 1, replay)

    def test_names_stay_text(self):
        self.assertIn(MARKUP, self.shown(".trend code"))
        self.assertIn("<b>.toml", self.find("article h3").text)
        self.assertEqual(self.browser.find_elements(By.TAG_NAME, "img"), [])
        cases = ElementTree.parse(self.out / "report.xml").iter("testcase")
        self.assertIn(MARKUP, [case.get("name") for case in cases])

    def test_filter(self):
        self.find("#problems").click()
        self.assertEqual(self.shown(".trend code"), [MARKUP])
        self.assertEqual(self.shown(".row > code"), ["<b>.toml"])
        self.find("#problems").click()
        self.find("#filter").send_keys("SOFTMAX 2x2")
        self.assertEqual(self.shown(".row > code"), ["normalization.softmax2x4_2x2_f32"])
        self.assertEqual(self.shown("article, .trend, #nothing"), [])
        self.find("#filter").send_keys("zzz")
        self.assertEqual(self.shown("#nothing"), ["Nothing matches."])
        self.find(".headlines a").click()
        self.assertEqual(len(self.shown("article")), 1)

    def test_fits_a_phone(self):
        self.open(360, 640)
        width = self.browser.execute_script("""
            for (const details of document.querySelectorAll("details")) details.open = true;
            return document.documentElement.scrollWidth;""")
        self.assertEqual(width, 360)

    def test_text_is_legible_in_light_and_dark(self):
        for scheme in ("light", "dark"):
            self.open(scheme=scheme)
            contrast, background = self.browser.execute_script(LEAST_CONTRAST)
            self.assertGreater(contrast, 4.5)
            self.assertEqual(background < 0.5, scheme == "dark")

    def test_each_colour_comes_with_a_sign(self):
        for tone, sign in (("good", "✓"), ("bad", "✗"), ("warn", "!")):
            self.assertEqual({text[0] for text in self.shown(f".{tone}")}, {sign})


if __name__ == "__main__":
    if webdriver is None or shutil.which("chromedriver") is None:
        print("Skipped: there is no Selenium or Chromium. `ci/install browser` installs them.")
        sys.exit(77)
    unittest.main()
