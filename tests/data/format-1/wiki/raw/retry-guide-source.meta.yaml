source: stdin:Retry guide
fetcher: upload
ingested: 2027-01-05T18:13:07
sha256: "5244b1bc2ef17a584b7d1bc186b8b8eb6c21675571915d1fe7360dcbe4cd8e6a"
source_sha256: "5244b1bc2ef17a584b7d1bc186b8b8eb6c21675571915d1fe7360dcbe4cd8e6a"
