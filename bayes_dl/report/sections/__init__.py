"""The report's sections, a file each. `page.OUTLINE` puts them in order."""
