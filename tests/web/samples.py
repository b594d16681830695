"""Texts that several of the page's tests use."""

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
REFUND = "return await shop.refunds.create({order: 'A-101', amount: %s})"
