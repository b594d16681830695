<?xml version="1.0" encoding="UTF-8"?>
<catalog xmlns:p="urn:prices">
  <book id="b1" lang="en"><title>Pride &amp; Prejudice</title><year>1813</year><p:price>7.99</p:price></book>
  <book id="b2" lang="de"><title>Der Prozeß</title><year>1925</year><p:price>9.50</p:price></book>
</catalog>
