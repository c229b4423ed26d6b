"""Records the calls that trials make to models, and answers the same requests from that later."""
