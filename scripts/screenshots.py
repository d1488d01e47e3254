"""Make the README's pictures from new stores. Usage: python -m scripts.screenshots

It needs Chromium on PATH.
"""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import watchkeep
from tests.conftest import Clock
from tests.support import browser
from tests.support.kubernetes import TOKEN, crashing, kubeconfig, stand_in, thing, workload
from tests.support.warehouse import Shop

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
SCREEN = {"viewport": {"width": 1200, "height": 900}, "device_scale_factor": 1.5}


def shoot(page, name, scheme="light"):
    page.wait_for_load_state()
    page.mouse.move(0, 0)
    page.emulate_media(color_scheme=scheme)
    page.screenshot(path=IMAGES / f"{name}.png")


def from_the_demo(page, folder):
    store = folder / "demo.db"
    subprocess.run([sys.executable, "-m", "watchkeep", "demo", store, "--json"], check=True)
    with browser.ui(store, "--author", "on-call") as url:
        page.goto(url, timeout=120_000)
        page.locator(".notice h2 a").first.click()
        page.wait_for_url("**/notices/*")
        shoot(page, "notice", "dark")

        page.get_by_role("link", name="Diagnose", exact=True).click()
        page.locator("section:has(h2:text-is('Open incidents')) .title").first.click()
        page.wait_for_url("**/diagnose?episode=*")
        shoot(page, "diagnosis")

        page.goto(url.partition("/sign-in")[0] + "/entities/account:summit-hikes")
        shoot(page, "account")


def from_connected_systems(page, folder):
    """A bad load in a small database, and a crash in a stand-in for a cluster."""
    store, clock = folder / "connected.db", Clock()
    clock.now = datetime.now(UTC) - timedelta(days=3)
    with watchkeep.open(store, clock=clock) as memory, stand_in(clock) as cluster:
        shop = Shop(memory, clock, folder / "shop.db").create()
        memory.watch.cover("shop")
        shop.next_day("UPDATE orders SET amount = amount * 100 WHERE {new}")

        clock.now = datetime.now(UTC) - timedelta(hours=2)
        cluster.put(thing("Namespace", "shop", None, labels={"team": "storefront"}))
        cluster.roll_out(workload("cart", env={"POOL_SIZE": "20"}))
        memory.watch.connect("prod", "kubernetes", str(kubeconfig(folder / "config", cluster.url, {"token": TOKEN})))
        memory.watch.run()
        clock.advance(minutes=110)
        cluster.roll_out(workload("cart", env={"POOL_SIZE": "0"}), crashing())
        cluster.logs["cart-0", True] = "reading the settings\npanic: the pool size must be positive"
        clock.advance(minutes=4)
        memory.watch.check("service:shop/cart", "health", "fail", message="the cart does not answer")
        memory.watch.run()
        notice = memory.watch.notices("service:shop/cart")[0]
    with browser.ui(store, "--author", "on-call") as url:
        page.goto(url, timeout=120_000)
        for name, path in {"table": "/entities/table:orders", "evidence": f"/notices/{notice.id}"}.items():
            page.goto(url.partition("/sign-in")[0] + path)
            shoot(page, name)


def main():
    with TemporaryDirectory() as folder, browser.chromium() as chromium:
        for pictures in (from_the_demo, from_connected_systems):
            pictures(chromium.new_page(**SCREEN), Path(folder))


if __name__ == "__main__":
    main()
