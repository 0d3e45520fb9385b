"""Object storage on AWS, Google Cloud and Azure. obstore makes the requests; each cloud's own library signs in."""
