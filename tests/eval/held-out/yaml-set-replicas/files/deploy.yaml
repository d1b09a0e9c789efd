service: mailer
replicas: 2
retries: 2
