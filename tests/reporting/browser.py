"""A page as Chromium lays it out."""

import html
import json
import os
import re
import subprocess

from tests.support import tool

PROBE = """<iframe src="{name}" width="{width}" height="900" onload="
const page = this.contentDocument, slider = page.querySelector('.slider');
const style = part => getComputedStyle(slider.querySelector(part));
const range = slider.querySelector('input');
range.value = 20; range.dispatchEvent(new Event('input'));
slider.querySelectorAll('button')[2].click();
document.body.textContent = JSON.stringify({{title: page.title, text: page.body.innerText,
overflow: page.documentElement.scrollWidth - this.width, zoom: style('img').transform,
clip: style('.left').clipPath, pictures: [...page.images].map(each => each.naturalWidth > 0)}})
"></iframe>"""
FLAGS = "headless disable-gpu disable-background-networking disable-component-update dump-dom"


def shown(page, width, folder):
    """Checks that it fits, that its pictures open and that its first slider works."""
    probe = folder / "probe.html"
    probe.write_text(PROBE.format(name=page.as_uri(), width=width))
    flags = f"{FLAGS} no-first-run allow-file-access-from-files" + " no-sandbox" * (
        os.geteuid() == 0
    )
    call = [
        tool("chromium"),
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={folder}/u",
    ]
    dumped = subprocess.run([*call, probe], capture_output=True, text=True).stdout
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.S)[1]))
    assert (found["overflow"] <= 0, set(found["pictures"])) == (True, {True})
    assert (found["zoom"], "80%" in found["clip"]) == ("matrix(4, 0, 0, 4, 0, 0)", True)
    return found
