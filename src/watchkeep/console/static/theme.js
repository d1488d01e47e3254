// Not deferred, so that the page is never painted in the wrong theme first.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
