import html
import json
import os
import re
import shutil
import subprocess

import pytest

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)
# A report runs no script, so a page around it takes the measurements.
_HARNESS = """<!doctype html><meta charset="utf-8"><pre id="out"></pre>
<iframe style="width: WIDTHpx; height: 800px; border: 0" src="SOURCE" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
out.textContent = JSON.stringify({
  title: page.title,
  text: page.body.innerText,
  tags: [...new Set(all('*').map(element => element.localName))],
  images: page.images.length,
  broken_images: all('img').filter(image => !image.naturalWidth).length,
  outside_links: all('[src]:not([src^=\\'data:\\']), [href]:not([href^=\\'#\\'])').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  height: page.documentElement.scrollHeight,
});"></iframe>"""


class Browser:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def measure(self, page, width=1040):
        """What the browser made of a page: its text, tags, broken images and sideways overflow in pixels."""
        harness = self.folder / "harness.html"
        harness.write_text(_HARNESS.replace("WIDTH", str(width)).replace("SOURCE", page.as_uri()))
        dom = self._run(harness, "--allow-file-access-from-files", "--dump-dom")
        return json.loads(html.unescape(re.search(r'<pre id="out">(.*?)</pre>', dom, re.DOTALL)[1]))

    def dom(self, page):
        return self._run(page, "--dump-dom")

    def screenshot(self, page, png, width=1040, height=1400):
        self._run(page, f"--screenshot={png}", f"--window-size={width},{height}")

    def pdf(self, page, pdf):
        """Prints the page, and gives the number of sheets."""
        self._run(page, f"--print-to-pdf={pdf}", "--no-pdf-header-footer")
        return len(re.findall(rb"/Type\s*/Page\b", pdf.read_bytes()))

    def _run(self, page, *options):
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        profile = f"--user-data-dir={self.folder / 'profile'}"
        command = [self.program, *_FLAGS.split(), *as_root, profile, *options, page.as_uri()]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8", timeout=180).stdout


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    return Browser(program, tmp_path_factory.mktemp("browser"))
