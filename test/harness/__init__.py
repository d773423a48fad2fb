"""What the test programs share: throwaway clusters, connections, and the kinds of test."""
