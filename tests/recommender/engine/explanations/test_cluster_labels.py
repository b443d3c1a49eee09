from hotels.demo import generate_hotel_rows
from recommender.engine.explanations.cluster_labels import ClusterSummary, summarise_clusters
from tests.support.factories import build_item_index


def test_equal_labels_become_distinct():
    item_index = build_item_index(generate_hotel_rows(1, 200))
    price = item_index.numeric_values["price"]
    clusters = [ClusterSummary(0.2, "central", sign * price) for sign in (1, *[-1] * 8)]
    labels = [label for _, label in summarise_clusters(item_index, clusters)["clusters"]]
    assert len(set(labels)) == len(clusters)
    assert labels[0].startswith("central, leaning ")
