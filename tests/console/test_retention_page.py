"""A retention rule that would drop records is counted, and saved only once that is agreed to."""


def test_a_rule_that_would_drop_records_needs_its_box_ticked(site, ada):
    site.admin.remember("short-lived")
    page = ada.open("/settings/retention")
    assert not page.html.select("[name=confirm]")
    page = ada.submit(page, "set_retention", category="narratives", keep="0s")
    assert "would drop 1 record" in page.text() and page.html.select("[name=confirm]")
    assert site.admin.retention.run(dry_run=True).expired == {}
    ada.submit(page, "set_retention", confirm="yes")
    assert site.admin.retention.run(dry_run=True).expired == {"narratives": 1}
